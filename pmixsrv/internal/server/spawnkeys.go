package server

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/internal/job/execargs"
	"github.com/gompi-hpc/gompi/internal/job/hostlist"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// The info keys of a spawn. Open MPI turns them into PMIx's attributes, and other libraries pass them on as they are.

// keySetVariable is an attribute of a spawn request.
const keySetVariable = "pmix.envar.set"

// mpiKeys gives the info key behind each attribute, and behind each synonym.
var mpiKeys = map[string]string{
	pmix.KeyHost: "host", "hosts": "host", pmix.KeyWorkDir: "wdir",
	"pmix.hostfile": "hostfile", "pmix.addhost": "add-host", "pmix.addhostfile": "add-hostfile",
	"pmix.mapby": "map_by", "pmix.rankby": "rank_by", "pmix.bindto": "bind_to", "pmix.ppr": "ppr", "pmix.mapper": "mapper",
	"pmix.preloadbin": "ompi_preload_binary", "pmix.preloadfiles": "ompi_preload_files",
}

// refusedKeys fail a spawn, since without them it would not do what was asked. Each has its remedy.
var refusedKeys = map[string]string{
	"file":                   "give each of the file's settings as an info key",
	"appnum":                 "MPI_APPNUM counts the programs of MPI_Comm_spawn_multiple",
	"mpi_initial_errhandler": "call MPI_Comm_set_errhandler in the new program",
	"hostfile":               "name the hosts in the key host",
	"add-host":               "give the host to gompi run, and name it in the key host",
	"add-hostfile":           "give the hosts to gompi run, and name them in the key host",
	"ompi_preload_binary":    "put the program where every host can read it",
	"ompi_preload_files":     "put the files where every host can read them",
}

// tuningKeys are refused too, but the spawn goes on without them.
var tuningKeys = []string{"map_by", "rank_by", "bind_to", "ppr", "mapper", "npernode", "pernode"}

// readKeys returns a program's info keys. The first of two with one meaning wins.
func (r *Rank) readKeys(infos pmix.Infos) (map[string]string, error) {
	keys := map[string]string{}
	for _, info := range infos {
		key := cmp.Or(mpiKeys[info.Key], info.Key)
		value, _ := pmix.AsString(info.Value)
		switch {
		case key == "mpi_initial_errhandler" && strings.EqualFold(value, "mpi_errors_are_fatal"):
		case refusedKeys[key] != "":
			return nil, wire.Refuse(pmix.StatusUnsupported, "the info key %s is not supported; %s", key, refusedKeys[key])
		case slices.Contains(tuningKeys, key):
			r.Refused(fmt.Sprintf("cannot use the info key %s, so the spawn goes on without it; the key host places ranks", key))
		case keys[key] == "":
			keys[key] = value
		}
	}
	return keys, nil
}

// describeApp translates one program of the rank's request for the head.
func (r *Rank) describeApp(app pmix.App, jobInfos pmix.Infos) (*wire.App, error) {
	infos, env := slices.Concat(app.Infos, jobInfos), app.Env
	keys, err := r.readKeys(infos)
	if err != nil {
		return nil, err
	}
	for _, info := range infos {
		if v, isVariable := info.Value.(pmix.Envar); isVariable && info.Key == keySetVariable {
			env = append(env, v.Name+"="+v.Value)
		}
	}
	described := &wire.App{
		Command: []byte(app.Command), Args: execargs.Bytes(app.Args), Env: execargs.Bytes(env),
		Dir: []byte(r.absolute(cmp.Or(keys["wdir"], app.Dir))), Count: uint32(max(app.Count, 0)),
		Hosts: strings.ToValidUTF8(r.server.nameOwnHost(keys["host"]), "?"),
		Soft:  steplog.Printable(keys["soft"]), Arch: steplog.Printable(keys["arch"]),
	}
	for _, dir := range filepath.SplitList(keys["path"]) {
		described.Path = append(described.Path, []byte(r.absolute(dir)))
	}
	return described, nil
}

// absolute resolves a path as the rank would.
func (r *Rank) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", r.pid))
	return filepath.Join(dir, path)
}

// nameOwnHost rewrites the key host where it calls this node by a name that the launcher may not.
func (s *Server) nameOwnHost(list string) string {
	self, _ := os.Hostname()
	entries := hostlist.Split(list)
	for i, entry := range entries {
		name, _, _ := strings.Cut(entry, ":")
		if name == self || name == "localhost" {
			entries[i] = s.Config.NodeName + entry[len(name):]
		}
	}
	return strings.Join(entries, ",")
}
