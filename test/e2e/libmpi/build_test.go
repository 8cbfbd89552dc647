//go:build e2e

// Package libmpi_test runs C, C++ and Fortran programs on gompi's MPI library, as make install leaves it.
package libmpi_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// An abi is a way to build a program and to start it on the library.
type abi struct {
	name      string
	compilers map[string]string // by the source's extension
	starter   []string
}

func mpiPrefix(t *testing.T) string {
	t.Helper()
	in, err := testcluster.Installed()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(in.Prefix, "lib/gompi")
}

func standardABI(t *testing.T) abi {
	bin := mpiPrefix(t) + "/bin/"
	return abi{name: "standard", compilers: map[string]string{".c": bin + "mpicc", ".cc": bin + "mpicxx", ".f": bin + "mpif77", ".f90": bin + "mpifort"}}
}

// mpichABI builds with Debian's MPICH, so nothing of gompi's is in the program.
func mpichABI() abi {
	return abi{"mpich", map[string]string{".c": peermpi.MPICH4().Compiler, ".cc": "mpicxx.mpich", ".f": "mpif77.mpich", ".f90": "mpifort.mpich"},
		[]string{"gompi", "exec"}}
}

// openMPIABI builds with Debian's Open MPI. See newerThanOpenMPI for what that lacks.
func openMPIABI() abi {
	return abi{"openmpi", map[string]string{".c": peermpi.OpenMPI4().Compiler, ".cc": "mpicxx.openmpi", ".f": "mpif77.openmpi", ".f90": "mpifort.openmpi"},
		[]string{"gompi", "exec"}}
}

// newerThanOpenMPI returns the flags with which Open MPI 4 builds a source that also uses MPI 4's functions.
// The constants and types stay Open MPI's, and the program still finds Open MPI's library unless gompi exec steps in.
func newerThanOpenMPI(t *testing.T, source string) []string {
	t.Helper()
	switch filepath.Ext(source) {
	case ".f", ".f90":
		return []string{"-fallow-argument-mismatch"}
	case ".cc":
		return nil
	}
	front := mpiPrefix(t) + "/lib/libmpi.so.40"
	header, err := newerDeclarations()
	if err != nil {
		t.Fatal(err)
	}
	return []string{"-Wno-stringop-overread", "-include", header, front} // its MPI_UNWEIGHTED draws that warning
}

var newerDeclarations = sync.OnceValues(func() (string, error) {
	dir, err := testcluster.MkdirTemp("header")
	if err != nil {
		return "", err
	}
	ours, err := os.ReadFile("../../../build/libmpi/openmpi/mpi.h")
	if err != nil {
		return "", err
	}
	theirs, err := output(dir, peermpi.OpenMPI4().Compiler, "-E", "-dD", "-include", "mpi.h", "-x", "c", "/dev/null")
	known := nameSet(anyName, theirs)
	text := "#include <mpi.h>\n"
	for line := range strings.Lines(string(ours)) {
		m := declaration.FindStringSubmatch(line)
		if m != nil && !known[m[1]] && !newerType.MatchString(line) {
			text += line
		}
	}
	return dir + "/newer.h", errors.Join(err, os.WriteFile(dir+"/newer.h", []byte(text), 0o644))
})

var (
	anyName     = regexp.MustCompile(`\bMPI_\w+`)
	newerType   = regexp.MustCompile(`MPI_(Session|F08|T_)`)
	declaration = regexp.MustCompile(`^(?:int|typedef \w+|#define) (MPI_\w+)[( ]`)
)

var programs sync.Map // of ABI and source to func() (string, error)

// command returns what a launcher starts for a source in testdata.
func (a abi) command(t *testing.T, source string, args ...string) []string {
	t.Helper()
	compiler := a.compilers[filepath.Ext(source)]
	testcluster.Need(t, compiler)
	var extra []string
	if a.name == "openmpi" {
		extra = newerThanOpenMPI(t, source)
	}
	once, _ := programs.LoadOrStore(a.name+source, sync.OnceValues(func() (string, error) {
		dir, err := testcluster.MkdirTemp("program")
		if err != nil {
			return "", err
		}
		path, err := filepath.Abs(filepath.Join("testdata", source))
		if err != nil {
			return "", err
		}
		flags := []string{"-Wall", "-Wextra", "-Werror", "-Wno-stringop-overflow"} // MPICH's MPI_STATUSES_IGNORE draws that one
		switch filepath.Ext(source) {
		case ".cc":
			flags = []string{"-Wall", "-Werror"}
		case ".f", ".f90":
			flags = nil // with mpif.h, buffers of two types draw a warning
		}
		_, err = output(dir, compiler, slices.Concat(flags, []string{"-g", "-pthread", "-o", "program", path, "-lm"}, extra)...)
		return filepath.Join(dir, "program"), err
	}))
	program, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return slices.Concat(a.starter, []string{program}, args)
}

func output(dir, tool string, args ...string) (string, error) {
	cmd := exec.Command("timeout", append([]string{"300", tool}, args...)...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return string(out), nil
}

func mustOutput(t *testing.T, dir, tool string, args ...string) string {
	t.Helper()
	out, err := output(dir, tool, args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := testcluster.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
}

func launch(launcher string, command []string) []string {
	return append(strings.Fields(launcher), command...)
}

func wantPassed(t *testing.T, r testcluster.Result, ranks string) {
	t.Helper()
	if r.OK(t) != ranks+" ranks passed on gompi\n" {
		t.Error(r)
	}
}
