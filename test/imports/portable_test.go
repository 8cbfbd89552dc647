package imports_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// No Mac runs the portable build in CI. Linux does, by a build tag, and these tests
// check that what works there would work on macOS too.

// portableFiles returns the module's source files in what users build on a laptop.
func portableFiles(t *testing.T, system, processor, tags string) (files []string) {
	t.Helper()
	env := []string{"GOOS=" + system, "GOARCH=" + processor}
	for _, p := range list(t, env, "-deps", "-tags="+tags, "./mpilib/mpi/...", "./mpilib/mpitest", "./examples/...") {
		if !matches(p.ImportPath, "./...") {
			continue
		}
		for _, name := range slices.Concat(p.GoFiles, p.SFiles, p.CgoFiles) {
			files = append(files, filepath.Join(p.Dir, name))
		}
	}
	if len(files) == 0 {
		t.Fatal("go list found no files")
	}
	slices.Sort(files)
	return files
}

func TestTheBuildTagSelectsTheFilesOfMacOS(t *testing.T) {
	for _, processor := range []string{"amd64", "arm64"} {
		if diff := cmp.Diff(portableFiles(t, "darwin", processor, ""), portableFiles(t, "linux", processor, "gompi_portable")); diff != "" {
			t.Errorf("on %s (-darwin +gompi_portable):\n%s", processor, diff)
		}
	}
}

// commonCalls are all that portable files may use of packages unix and syscall, beside errors and
// signals. Much else compiles for macOS, and fails there. Add only what means the same on both systems.
var commonCalls = []string{
	"CLOCK_PROCESS_CPUTIME_ID", "ClockGettime", "Close", "Errno", "FD_CLOEXEC", "F_GETFD", "FcntlInt", "Fstat",
	"Kill", "S_IFMT", "S_IFSOCK", "Signal", "Stat", "Stat_t", "Timespec", "Unlink",
}

var (
	errorOrSignal = regexp.MustCompile(`^(E|SIG)[A-Z0-9]+$`)
	linuxPath     = regexp.MustCompile(`(^|[^\w.])/(proc|sys|run|dev/(shm|full))\b`)
	// With package net a name can be an abstract socket, and with os/exec a program can be Linux's.
	socketsAndPrograms = []string{"net", "os/exec"}
)

// linuxOnly returns what a file uses that macOS may lack at run time. source is as for parser.ParseFile.
func linuxOnly(t *testing.T, path string, source any) (uses []string) {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), path, source, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.ImportSpec:
			imported, _ := strconv.Unquote(node.Path.Value)
			hidesCalls := node.Name != nil && (imported == "syscall" || imported == "golang.org/x/sys/unix")
			if hidesCalls || slices.Contains(socketsAndPrograms, imported) {
				uses = append(uses, "import "+imported)
			}
		case *ast.BasicLit:
			if linuxPath.MatchString(node.Value) {
				uses = append(uses, node.Value)
			}
		case *ast.SelectorExpr:
			if from, isName := node.X.(*ast.Ident); isName && !isCommon(from.Name, node.Sel.Name) {
				uses = append(uses, from.Name+"."+node.Sel.Name)
			}
		}
		return true
	})
	return uses
}

func isCommon(pkg, name string) bool {
	if pkg == "unix" || pkg == "syscall" {
		return errorOrSignal.MatchString(name) || slices.Contains(commonCalls, name)
	}
	return pkg != "runtime" || name != "GOOS" // with that, Linux would test another path
}

func TestPortableFilesUseNothingOfLinux(t *testing.T) {
	files := slices.Concat(portableFiles(t, "darwin", "amd64", ""), portableFiles(t, "darwin", "arm64", ""))
	slices.Sort(files)
	for _, path := range slices.Compact(files) {
		if filepath.Ext(path) != ".go" {
			continue
		}
		if uses := linuxOnly(t, path, nil); len(uses) > 0 {
			t.Errorf("%s is built for macOS, but uses %q; move that to a file for Linux", path, uses)
		}
	}
}

func TestTheGuardFindsWhatOnlyLinuxHas(t *testing.T) {
	for code, want := range map[string]int{
		`var _, _ = os.ReadFile("/proc/self/stat")`:   1,
		`var _ = fmt.Sprint("/sys/", "see /dev/shm")`: 2,
		`import "net"`:                                   1,
		`import u "golang.org/x/sys/unix"`:               1,
		`var _ = unix.SockaddrUnix{Name: "@gompi"}`:      1,
		`var _, _ = unix.MemfdCreate("", 0)`:             1,
		`var _, _, _ = syscall.Syscall(39, 0, 0, 0)`:     1,
		`var _ = runtime.GOOS == "linux"`:                1,
		`var _ = errors.Is(err, syscall.EINVAL)`:         0,
		`import "golang.org/x/sys/unix" // not in /proc`: 0,
	} {
		if uses := linuxOnly(t, "example.go", "package p\n"+code); len(uses) != want {
			t.Errorf("in %s it found %q, want %d", code, uses, want)
		}
	}
}
