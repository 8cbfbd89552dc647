//go:build e2e

package libmpi_test

import (
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

func TestSessionsWorkWithAndWithoutMPIInit(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	for _, order := range []string{"alone", "inside", "around"} {
		wantPassed(t, c.Run(t, launch("srun --mpi=gompi -N 3 -n 5", standardABI(t).command(t, "sessions.c", order))...), "5")
	}
	wantPassed(t, c.Run(t, launch("gompi run -n 2", mpichABI().command(t, "sessions.c", "alone"))...), "2")
}

func TestAProgramOfSessionsEndsCleanlyUnderEveryLauncher(t *testing.T) {
	t.Parallel()
	command := standardABI(t).command(t, "sessions.c", "alone")
	launchers := []string{"srun --mpi=pmi2 -N2", "srun --mpi=pmix -N2", peermpi.MPICH4().Launcher, peermpi.OpenMPI4().Launcher + " --oversubscribe"}
	c := testcluster.Borrow(t)
	wantPassed(t, c.Run(t, command...), "1")
	for _, launcher := range launchers {
		r := c.Run(t, launch(launcher+" -n 3", command)...)
		wantPassed(t, r, "3")
		if strings.Contains(r.Stderr, "gompi:") {
			t.Error(r)
		}
	}
}

func TestAMistakeWithSessionsIsNamed(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	for mistake, want := range map[string]string{
		"late":        "the process left its job in MPI_Finalize",
		"world":       "MPI_Init has not been called, and a session has no MPI_COMM_WORLD",
		"closed":      "every session has been finalized",
		"vain":        "has already finished, and made no matching call",
		"unfinalized": "exited without finalizing",
	} {
		r := c.Run(t, launch("gompi run -n 2", standardABI(t).command(t, "sessions.c", mistake))...)
		if r.Code == 0 || !strings.Contains(r.Stderr, want) {
			t.Errorf("%s: no %q in: %v", mistake, want, r)
		}
	}
}

func TestTheLibraryDescribesItselfAndTheProcess(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	for _, a := range []abi{standardABI(t), mpichABI()} {
		wantPassed(t, c.Run(t, launch("srun --mpi=gompi -N 2 -n 3", a.command(t, "environment.c"))...), "3")
	}
}
