//go:build e2e

package libmpi_test

import (
	"path/filepath"
	"testing"

	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

func TestOurAndMPICHsModuleForFortran2008(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	for _, a := range []abi{standardABI(t), mpichABI()} {
		wantPassed(t, c.Run(t, launch("srun --mpi=gompi -N 2 -n 3", a.command(t, "f08.f90"))...), "3")
	}
	wantPassed(t, c.Run(t, standardABI(t).command(t, "statuses.c")...), "1") // Debian's MPICH cannot link it
}

func TestFortranKeepsWhatMPI3Removed(t *testing.T) {
	t.Parallel()
	wantPassed(t, testcluster.Borrow(t).Run(t, standardABI(t).command(t, "removed.f90")...), "1")
}

func TestAnOptimizedProgramSeesWhatAWaitReceived(t *testing.T) {
	t.Parallel()
	source, err := filepath.Abs("testdata/optimized.f90")
	if err != nil {
		t.Fatal(err)
	}
	dir, bin := t.TempDir(), mpiPrefix(t)+"/bin/"
	mustOutput(t, dir, bin+"mpifort", "-O2", "-o", "optimized", source)
	if got := mustOutput(t, dir, bin+"mpiexec", "-n", "1", "./optimized"); got != "7\n" {
		t.Error(got)
	}
}

func TestMPICH5sModuleForFortran2008(t *testing.T) {
	t.Parallel()
	program := testcluster.CProgram(t, peermpi.MPICH5(), "testdata/f08.f90", "-J"+t.TempDir())
	wantPassed(t, testcluster.Borrow(t).Run(t, "gompi", "run", "-n", "2", "gompi", "exec", program), "2")
}
