//go:build e2e

package libmpi_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

// Open MPI and MPICH are installed too, and must lose to the prefix.
func TestCMakeFindsThePrefix(t *testing.T) {
	t.Parallel()
	testcluster.Need(t, "cmake", "c++", "gfortran")
	source, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	const script = `set -e
		PATH="$0/bin:$PATH" cmake "$1" >&2
		make >&2
		for program in in_c in_cxx in_fortran; do "$(cat mpiexec-path)" -n 2 ./$program; done
		cat mpiexec-path`
	got := mustOutput(t, t.TempDir(), "sh", "-c", script, mpiPrefix(t), source)
	if !strings.HasSuffix(got, strings.Repeat("2 ranks passed on gompi\n", 3)+mpiPrefix(t)+"/bin/mpiexec") {
		t.Error(got)
	}
}

// Unless Go tells valgrind of its stacks and its heap, there are hundreds of false reports.
func TestValgrindStaysReadable(t *testing.T) {
	t.Parallel()
	testcluster.Need(t, "valgrind")
	got := mustOutput(t, ".", "valgrind", "--quiet", standardABI(t).command(t, "datatypes.c")[0])
	if !strings.Contains(got, "1 ranks passed on gompi\n") || strings.Count(got, " at 0x") > 20 {
		t.Error(got)
	}
}

func TestAFrontRefusesTheGoLibraryOfAnotherBuild(t *testing.T) {
	t.Parallel()
	dir, lib := t.TempDir(), mpiPrefix(t)+"/lib"
	writeFile(t, dir+"/libmpi_abi.so.1", strings.ReplaceAll(readFile(t, lib+"/libmpi_abi.so.1"), "gompi_build_", "gompi_other_"))
	mustOutput(t, dir, "ln", "-s", lib+"/libgompi.so")
	_, err := output(dir, "env", "LD_PRELOAD="+dir+"/libmpi_abi.so.1", standardABI(t).command(t, "datatypes.c")[0])
	if err == nil || !strings.Contains(err.Error(), dir+"/libgompi.so come from different builds of gompi") {
		t.Error(err)
	}
}
