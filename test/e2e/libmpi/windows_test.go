//go:build e2e

package libmpi_test

import (
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

func TestWindowsOfEveryKind(t *testing.T) {
	t.Parallel()
	wantPassedEverywhere(t, "windows.c")
}

func TestWindowsWithoutSharedMemory(t *testing.T) {
	t.Parallel()
	args := launch("gompi run -n 2", mpichABI().command(t, "windows.c"))
	wantPassed(t, testcluster.Borrow(t).Do(t, testcluster.Cmd{Args: args, Env: []string{"GOMPI_TRANSPORT=tcp"}}), "2")
}

func TestWindowsInFortran(t *testing.T) {
	t.Parallel()
	wantPassed(t, testcluster.Borrow(t).Run(t, launch("gompi run -n 2", standardABI(t).command(t, "windows.f90"))...), "2")
}

func TestFinalizeServesAWindowThatWasNeverFreed(t *testing.T) {
	t.Parallel()
	wantPassed(t, testcluster.Borrow(t).Run(t, launch("gompi run -n 3", standardABI(t).command(t, "windows.c", "never-freed"))...), "3")
}

func TestAWindowsFaultIsNamed(t *testing.T) {
	t.Parallel()
	for how, wanted := range map[string][]string{
		"detached": {"rank 0 accessed 4 bytes at 0x", "which are not attached to the window"},
		"stalled": {
			"rank 0 on n1: waiting in MPI_Win_wait on halo from rank 1, " + atIn(t, "windows.c", "wait"),
			"rank 1 on n2: waiting in MPI_Win_start on halo from rank 2, " + atIn(t, "windows.c", "start"),
			"rank 2 on n3: waiting in MPI_Win_lock on halo from rank 0, " + atIn(t, "windows.c", "lock"),
			"wait cycle: rank 0 -> rank 1 -> rank 2 -> rank 0",
		},
	} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			cmd := testcluster.Cmd{Args: launch("srun --mpi=gompi -N3 -n3", standardABI(t).command(t, "windows.c", how))}
			if how == "stalled" {
				cmd.Env = []string{"GOMPI_STALL_ABORT=2s"}
			}
			r := testcluster.Borrow(t).Do(t, cmd)
			for _, want := range wanted {
				if r.Code == 0 || !strings.Contains(r.Stderr, want) {
					t.Errorf("no %q in: %v", want, r)
				}
			}
		})
	}
}
