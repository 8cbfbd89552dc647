// Package imports_test holds the module to the rules of CONTRIBUTING.md on what may import what.
package imports_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/gompi-hpc/gompi/"

// A pkg is a package of the module. Its own paths lack the module's prefix, and tests do not count.
type pkg struct {
	ImportPath, Dir string
	Imports, Deps   []string
	GoFiles, SFiles []string
	CgoFiles        []string
}

func packages(t *testing.T) []pkg {
	t.Helper()
	return list(t, nil, "./...")
}

// list runs go list with further variables and arguments.
func list(t *testing.T, env []string, args ...string) []pkg {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", "list", "-json=ImportPath,Dir,Imports,Deps,GoFiles,SFiles,CgoFiles")
	cmd.Args = append(cmd.Args, args...)
	cmd.Dir, cmd.Stderr = "../..", os.Stderr
	cmd.Env = slices.Concat(os.Environ(), env, []string{"CGO_ENABLED=1"}) // or files that need it would be left out
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	var all []pkg
	for decoder := json.NewDecoder(bytes.NewReader(bytes.ReplaceAll(out, []byte(`"`+module), []byte(`"./`)))); decoder.More(); {
		var p pkg
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		// go test caches a result until something changes that this process has read.
		if _, err := os.ReadDir(p.Dir); err != nil {
			t.Fatal(err)
		}
		all = append(all, p)
	}
	return all
}

// matches reports whether path is one of the patterns, in which a final /... also stands for all below.
func matches(path string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		root, tree := strings.CutSuffix(pattern, "/...")
		return path == root || tree && strings.HasPrefix(path, root+"/")
	})
}

// layers are those of the library, from the bottom up. A package belongs to the first entry that matches.
var layers = [][]string{
	{"./mpilib/internal/mpierr", "./mpilib/internal/cache", "./mpilib/internal/profile", "./mpilib/internal/sparse"},
	{"./mpilib/internal/datatype", "./mpilib/internal/transport"},
	{"./mpilib/internal/reduce", "./mpilib/internal/ess/...", "./mpilib/internal/transport/..."},
	{"./mpilib/internal/engine", "./mpilib/ofi"},
	{"./mpilib/internal/coll/...", "./mpilib/internal/rma"},
	{"./mpilib/internal/core"},
	{"./mpilib/internal/fault"},
	{"./mpilib/mpi"},
	{"./mpilib/mpi/object", "./mpilib/mpitest"},
	{"./mpilib/libmpi/..."},
}

// placeOf returns the layer of a package and its pattern there, or -1.
func placeOf(path string) (layer int, pattern string) {
	for layer, patterns := range layers {
		for _, pattern := range patterns {
			if matches(path, pattern) {
				return layer, pattern
			}
		}
	}
	return -1, ""
}

func TestEachLayerOfTheLibraryCallsDownwards(t *testing.T) {
	for _, p := range packages(t) {
		if !matches(p.ImportPath, "./mpilib/...") {
			continue
		}
		layer, pattern := placeOf(p.ImportPath)
		if layer < 0 {
			t.Errorf("%s is in no layer; add it to this test", p.ImportPath)
		}
		for _, imported := range p.Imports {
			if other, otherPattern := placeOf(imported); other >= layer && otherPattern != pattern {
				t.Errorf("%s imports %s, which is not below it", p.ImportPath, imported)
			}
		}
	}
}

var (
	shipped    = []string{"./cmd/...", "./slurmplugin/...", "./pmixsrv/...", "./launch/...", "./mpilib/...", "./internal/...", "./examples/..."}
	transports = []string{"./mpilib/internal/transport/shm", "./mpilib/internal/transport/tcp", "./mpilib/internal/transport/memory"}
)

// bans are imports that would undo the design. An indirect one also counts through other packages.
var bans = []struct {
	why      string
	from, to []string
	indirect bool
}{
	{"nothing that ships uses test code", shipped, []string{"./test/...", "./bench/...", "./mpilib/internal/transport/transporttest"}, true},
	{"a binding holds no protocol", []string{"./mpilib/mpi/...", "./mpilib/mpitest", "./mpilib/internal/fault", "./mpilib/libmpi/..."},
		[]string{"./mpilib/internal/engine", "./mpilib/internal/transport/..."}, false},
	{"each binding stands on core alone", []string{"./mpilib/libmpi/..."}, []string{"./mpilib/mpi/...", "./mpilib/internal/fault"}, true},
	{"no command needs libmpi", []string{"./cmd/..."}, []string{"./mpilib/libmpi/..."}, true},
	{"only gompi-fabric and programs that opt in load libfabric",
		[]string{"./cmd/gompi", "./cmd/gompid", "./mpilib/mpi/...", "./mpilib/mpitest"}, []string{"./internal/net/libfabric"}, true},
	{"only the build reads the table", []string{"./mpilib/libmpi/internal/library"}, []string{"./mpilib/libmpi/internal/table"}, true},
	{"the engine and the algorithms know no transport by name",
		[]string{"./mpilib/internal/engine", "./mpilib/internal/coll/...", "./mpilib/internal/rma"}, append(transports, "./mpilib/internal/transport/ofi"), true},
	{"transports stand alone", transports, transports, true},
	{"the head and the server are different processes", []string{"./pmixsrv/internal/head/..."}, []string{"./pmixsrv/internal/server/..."}, true},
	{"the head and the server are different processes", []string{"./pmixsrv/internal/server/..."}, []string{"./pmixsrv/internal/head/..."}, true},
	{"the head and the server know no launcher", []string{"./pmixsrv/..."}, []string{"./slurmplugin/...", "./launch/...", "./mpilib/..."}, true},
	{"the library works under any launcher", []string{"./mpilib/..."}, []string{"./pmixsrv/...", "./slurmplugin/...", "./launch/..."}, true},
	{"what folders share depends on none of them", []string{"./internal/..."},
		[]string{"./pmixsrv/...", "./slurmplugin/...", "./launch/...", "./mpilib/..."}, true},
	{"no step pays for starting go-plugin", []string{"./cmd/gompid"}, []string{"github.com/hashicorp/go-plugin/..."}, true},
}

func TestNoImportIsBanned(t *testing.T) {
	all := packages(t)
	for _, ban := range bans {
		checked := 0
		for _, p := range all {
			if !matches(p.ImportPath, ban.from...) {
				continue
			}
			checked++
			imports := p.Imports
			if ban.indirect {
				imports = p.Deps
			}
			for _, imported := range imports {
				if matches(imported, ban.to...) {
					t.Errorf("%s imports %s, but %s", p.ImportPath, imported, ban.why)
				}
			}
		}
		if checked == 0 {
			t.Errorf("no package matches %v, so the rule that %s checks nothing", ban.from, ban.why)
		}
	}
}

func TestAGoRankNeedsOnlyTheStandardLibraryAndXSys(t *testing.T) {
	all := packages(t)
	library := all[slices.IndexFunc(all, func(p pkg) bool { return p.ImportPath == "./mpilib/mpi" })]
	for _, dep := range library.Deps {
		first, _, _ := strings.Cut(dep, "/")
		if first != "." && strings.Contains(first, ".") && !matches(dep, "golang.org/x/sys/...") {
			t.Errorf("package mpi needs %s", dep)
		}
	}
	for _, p := range all {
		if len(p.CgoFiles) > 0 && (p.ImportPath == library.ImportPath || slices.Contains(library.Deps, p.ImportPath)) {
			t.Errorf("%s needs cgo", p.ImportPath)
		}
	}
}

func TestInternalHoldsOnlyWhatTwoFoldersShare(t *testing.T) {
	all := packages(t)
	subjects := []string{"./internal/net/...", "./internal/proto/...", "./internal/job/...", "./internal/diag/...", "./internal/settings", "./internal/goruntime"}
	for _, shared := range all {
		if !matches(shared.ImportPath, "./internal/...") {
			continue
		}
		if !matches(shared.ImportPath, subjects...) {
			t.Errorf("%s is under none of the subjects %v", shared.ImportPath, subjects)
		}
		folders := map[string]bool{}
		for _, p := range all {
			if folder := strings.Split(p.ImportPath, "/")[1]; folder != "internal" && slices.Contains(p.Deps, shared.ImportPath) {
				folders[folder] = true
			}
		}
		if len(folders) < 2 {
			t.Errorf("%s serves only %v; move it there", shared.ImportPath, folders)
		}
	}
}
