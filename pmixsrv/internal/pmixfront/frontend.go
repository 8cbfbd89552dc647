// Package pmixfront serves PMIx to a server's ranks: to libpmix 3 to 6, and to Go ranks.
//
// The [Frontend] listens on loopback and tells each rank where through its environment. It admits
// only the step's own user (accept.go), binds a connection to the rank that its handshake names,
// and turns each request into a call on that server.Rank (client.go), until the rank finalizes.
//
// It keeps PMIx groups and the ranks' bindings, and no other state of the job.
// The encoding is in package pmix.
package pmixfront

import (
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/execargs"
	"github.com/gompi-hpc/gompi/internal/job/fabricprobe"
	"github.com/gompi-hpc/gompi/internal/job/hardware"
	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/jobmap"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/sockowner"
)

// claimedVersion is the libpmix release that the server claims to be. Clients choose by it
// where to look for keys, and those of 3.x cannot reach another job's ranks without it.
const claimedVersion = "4.2.9"

// outerVariables start those of an outer launcher that would outrank this server's.
var outerVariables = []string{pmix.EnvURIPrefix, "PMIX_DSTORE", "PMIX_PTL_MODULE=", "PMIX_SERVER_TMPDIR=", "PMIX_SYSTEM_TMPDIR="}

// Frontend implements server.Frontend. The server's mutex guards it.
type Frontend struct {
	server    *server.Server
	listeners []*socket.Listener
	sharedEnv []string                // what every rank gets
	topology  func() string           // blocks the first time
	machine   func() hardware.Machine // likewise

	handshakes  handshakes
	clients     map[*client]bool
	groups      groups
	jobs        map[uint32]*jobState
	nodeNumbers map[string]int // see ranksOn
}

// jobState is what libpmix clients need of a job. A Go job has none.
type jobState struct {
	bindings bindings
	nodes    func() []int
	mapping  func() string
}

func (f *Frontend) stateOf(j *jobmap.Job) *jobState {
	if f.jobs[j.ID] == nil {
		f.jobs[j.ID] = &jobState{
			bindings: bindings{waiting: map[int]*request{}},
			nodes:    sync.OnceValue(func() []int { return jobmap.NodesInOrder(j.Ranks) }),
			mapping:  sync.OnceValue(func() string { return jobmap.ProcessMapping(j.Ranks) }),
		}
	}
	return f.jobs[j.ID]
}

func newFrontend(s *server.Server) *Frontend {
	f := &Frontend{server: s, clients: map[*client]bool{}, jobs: map[uint32]*jobState{}, machine: sync.OnceValue(readMachine)}
	f.groups = groups{server: s, byName: map[string][]pmix.Proc{}, info: map[uint64]memberInfo{}}
	f.topology = sync.OnceValue(func() string { return discoverTopology(s) })
	return f
}

// Listen starts accepting the ranks of s.
func Listen(s *server.Server, loaded settings.Settings) (*Frontend, error) {
	forAll, err := netif.Bind(true, settings.Ports{})
	if err != nil {
		return nil, fmt.Errorf("cannot listen for the ranks on %s: %w", s.Config.NodeName, err)
	}
	f := newFrontend(s)
	f.sharedEnv = sharedEnvironment(&s.Config, loaded, forAll.Addr())
	f.serve(forAll, sockowner.OfTCP)
	// Without this cheaper way in, Go ranks use TCP as the others do.
	if forGo, err := socket.ListenLocal(pmix.LocalName(forAll.Port()), socket.Stream); err == nil {
		f.serve(forGo, sockowner.OfLocal)
	}
	return f, nil
}

// Register implements server.Frontend.
func (f *Frontend) Register(r *server.Rank, _ *os.File, environ []string) ([]string, error) {
	own := []string{pmix.EnvNamespace + "=" + r.Job().Name, pmix.EnvRank + "=" + strconv.Itoa(r.Number)}
	return server.Overlay(environ, outerVariables, slices.Concat(f.sharedEnv, own)), nil
}

// Close implements server.Frontend.
func (f *Frontend) Close(deadline time.Time) {
	for _, l := range f.listeners {
		_ = l.Close()
	}
	var clients []*client
	f.server.Do(func() {
		f.handshakes.dropAll()
		clients = slices.Collect(maps.Keys(f.clients))
	})
	for _, c := range clients {
		c.out.Close(deadline)
	}
}

func (f *Frontend) closed() bool { return f.server.Context().Err() != nil }

func sharedEnvironment(cfg *server.Config, loaded settings.Settings, clients net.Addr) []string {
	uri := fmt.Sprintf("gompid.%d;tcp4://%v", cfg.Node, clients)
	env := []string{
		pmix.EnvURIPrefix + "41=" + uri, pmix.EnvURIPrefix + "4=" + uri, pmix.EnvURIPrefix + "3=" + uri,
		pmix.EnvVersion + "=" + claimedVersion, pmix.EnvHostname + "=" + cfg.NodeName,
		"PMIX_GDS_MODULE=hash", "PMIX_SECURITY_MODE=native",
	}
	defaults := []string{
		pmix.EnvBufferType + "=PMIX_BFROP_BUFFER_NON_DESC",
	}
	if _, inStep := execargs.LookupEnv(cfg.Environ, "SLURM_STEP_ID"); !inStep {
		// These components would tell Open MPI 4 that no launcher it knows is present,
		// and every rank would run as a job of size 1.
		defaults = append(defaults, "OMPI_MCA_schizo=^orte,slurm")
	}
	for _, entry := range defaults {
		name, _, _ := strings.Cut(entry, "=")
		if _, set := execargs.LookupEnv(cfg.Environ, name); !set {
			env = append(env, entry)
		}
	}
	if loaded.SkipFabricProbe {
		env = append(env, fabricprobe.Variables(cfg.Environ)...)
	}
	return env
}
