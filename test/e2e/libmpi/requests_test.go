//go:build e2e

package libmpi_test

import (
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

// wantPassedEverywhere runs a program alone, over shared memory, and across nodes.
func wantPassedEverywhere(t *testing.T, source string) {
	t.Helper()
	command := standardABI(t).command(t, source)
	c := testcluster.Borrow(t)
	wantPassed(t, c.Run(t, command...), "1")
	wantPassed(t, c.Run(t, launch("gompi run -n 4", command)...), "4")
	wantPassed(t, c.Run(t, launch("srun --mpi=gompi -N 3 -n 5 -m cyclic", command)...), "5")
}

func TestFinalizeCompletesFreedReceives(t *testing.T) {
	t.Parallel()
	wantPassedEverywhere(t, "freed.c")
}

func TestACancelledSendEndsWhateverItsReceiverDoes(t *testing.T) {
	t.Parallel()
	wantPassedEverywhere(t, "cancel.c")
}

func TestAFreedReceiveThatIsTooShortEndsTheJob(t *testing.T) {
	t.Parallel()
	r := testcluster.Borrow(t).Run(t, launch("gompi run -n 2", standardABI(t).command(t, "freed.c", "truncated"))...)
	if r.Code != 1 || !strings.Contains(r.Stderr, "MPI_Finalize: MPI_Irecv (peer 1, tag 0): message truncated") || !strings.Contains(r.Stderr, "MPI_Probe") {
		t.Error(r)
	}
}

func TestARankThatOnlyPollsIsStalled(t *testing.T) {
	t.Parallel()
	polling := func(rank, call, what, comment string) string {
		return "rank " + rank + ": polling in " + call + " on world" + what + ", " + atIn(t, "polling.c", comment)
	}
	for how, wanted := range map[string][]string{
		"spin": {
			polling("0 on n1", "MPI_Test", " from rank 1, tag 5", "test"),
			polling("1 on n2", "MPI_Iprobe", " from rank 0, tag 6", "iprobe"),
			"wait cycle: rank 0 -> rank 1 -> rank 0",
		},
		"sleep": {
			polling("0 on n1", "MPI_Testall", " from rank 1, tag 5", "testall"),
			polling("1 on n2", "MPI_Improbe", " from rank 0, tag 6", "improbe"),
		},
		"finalized-test":  {polling("0 on n1", "MPI_Testany", " from rank 1, tag 5", "testany")},
		"finalized-probe": {polling("0 on n1", "MPI_Iprobe", " from rank 1, tag 6", "iprobe")},
	} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			args := launch("srun --mpi=gompi -N2 -n2", standardABI(t).command(t, "polling.c", how))
			r := testcluster.Borrow(t).Do(t, testcluster.Cmd{Args: args, Env: []string{"GOMPI_STALL_ABORT=2s"}})
			for _, want := range wanted {
				if r.Code == 0 || !strings.Contains(r.Stderr, want) {
					t.Errorf("no %q in: %v", want, r)
				}
			}
		})
	}
}

func TestARankThatWorksBetweenTestsIsNotStalled(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"short-work", "work-and-sleep", "read", "thread", "starved-thread"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			args := launch("gompi run -n 2", standardABI(t).command(t, "polling.c", how))
			wantPassed(t, testcluster.Borrow(t).Do(t, testcluster.Cmd{Args: args, Env: []string{"GOMPI_STALL_ABORT=1s"}}), "2")
		})
	}
}
