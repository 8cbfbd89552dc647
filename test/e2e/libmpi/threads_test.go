//go:build e2e

package libmpi_test

import (
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

func TestThreadsCallAtOnce(t *testing.T) {
	t.Parallel()
	wantPassedEverywhere(t, "threads.c")
}

func TestPartitionedAndOtherRequests(t *testing.T) {
	t.Parallel()
	wantPassedEverywhere(t, "requests.c")
	wantPassed(t, testcluster.Borrow(t).Run(t, standardABI(t).command(t, "generalised.f90")...), "1")
}

func TestAStallReportNamesEachThreadsCall(t *testing.T) {
	t.Parallel()
	for how, wanted := range map[string][]string{
		"wait": {
			"waiting in MPI_Recv on world from ranks 0-1, tag 5, " + atIn(t, "threads.c", "receive"),
			"waiting in MPI_Barrier on ", atIn(t, "threads.c", "barrier"),
		},
		// On a crowded node, one thread may make all the tests that are sampled.
		"poll": {"polling in MPI_Iprobe on world from rank", atIn(t, "threads.c", "iprobe")},
	} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			args := launch("gompi run -n 2", standardABI(t).command(t, "threads.c", how))
			r := testcluster.Borrow(t).Do(t, testcluster.Cmd{Args: args, Env: []string{"GOMPI_STALL_ABORT=1s"}})
			for _, want := range wanted {
				if r.Code == 0 || !strings.Contains(r.Stderr, want) {
					t.Errorf("no %q in: %v", want, r)
				}
			}
		})
	}
}

func TestARankThatWorksBesideAWaitingThreadIsNotStalled(t *testing.T) {
	t.Parallel()
	args := launch("gompi run -n 2", standardABI(t).command(t, "threads.c", "listen"))
	wantPassed(t, testcluster.Borrow(t).Do(t, testcluster.Cmd{Args: args, Env: []string{"GOMPI_STALL_ABORT=1s"}}), "2")
}

func TestAHandlerGetsTheSignalStackThoughTheLibraryWasOpened(t *testing.T) {
	t.Parallel()
	program := t.TempDir() + "/opened"
	mustOutput(t, ".", "cc", "-Wall", "-Wextra", "-Werror", "-O", "-I", mpiPrefix(t)+"/include", "-o", program, "testdata/opened.c", "-ldl")
	mustOutput(t, ".", program, mpiPrefix(t)+"/lib/libmpi_abi.so.1")
}

// With the default size for each, Go's threads would not fit in that address space.
func TestGosThreadsIgnoreALargeStackLimit(t *testing.T) {
	t.Parallel()
	program := standardABI(t).command(t, "datatypes.c")[0]
	wantPassed(t, testcluster.Borrow(t).Run(t, "sh", "-c", `ulimit -s 4000000 && ulimit -v 7000000 && exec "$0"`, program), "1")
}

func TestOnlyGosMonitorGetsALongTimerSlack(t *testing.T) {
	t.Parallel()
	wantPassed(t, testcluster.Borrow(t).Run(t, standardABI(t).command(t, "monitor.c")...), "1")
}

func wantEnded(t *testing.T, r testcluster.Result, message string) {
	t.Helper()
	if r.Code == 0 || !strings.Contains(r.Stderr, message) || strings.Contains(r.Stderr, "goroutine") {
		t.Errorf("want only %q in: %v", message, r)
	}
}

func TestAThreadsMistakeIsToldInCsWords(t *testing.T) {
	t.Parallel()
	c, a := testcluster.Borrow(t), standardABI(t)
	wantEnded(t, c.Run(t, launch("gompi run -n 2", a.command(t, "threads.c", "overlap"))...), "give each thread its own with MPI_Comm_dup")
	r := c.Run(t, a.command(t, "threads.c", "finalize")...)
	wantEnded(t, r, ": MPI_Finalize has ")
	if strings.Count(r.Stderr, "gompi:") != 1 {
		t.Error(r)
	}
}

func TestABadBufferThatIsTouchedLaterNamesItsCall(t *testing.T) {
	t.Parallel()
	for how, call := range map[string]string{
		"receive":      "MPI_Irecv " + atIn(t, "late.c", "receive"),
		"long-receive": "MPI_Irecv " + atIn(t, "late.c", "receive"),
		"receive-wait": "MPI_Irecv " + atIn(t, "late.c", "receive"),
		"send":         "MPI_Isend " + atIn(t, "late.c", "send"),
		"long-send":    "MPI_Isend " + atIn(t, "late.c", "send"),
		"bcast":        "MPI_Ibcast " + atIn(t, "late.c", "bcast"),
	} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			c, command := testcluster.Borrow(t), standardABI(t).command(t, "late.c", how)
			for _, launcher := range []string{"gompi run -n 2", "srun --mpi=gompi -N2 -n2"} {
				wantEnded(t, c.Run(t, launch(launcher, command)...), call+": the memory at 0x")
			}
		})
	}
}

func TestAnExceptionMayLeaveAnAttributesCallback(t *testing.T) {
	t.Parallel()
	c, a := testcluster.Borrow(t), standardABI(t)
	wantPassed(t, c.Run(t, launch("gompi run -n 2", a.command(t, "callbacks.cc"))...), "2")
	wantEnded(t, c.Run(t, a.command(t, "callbacks.cc", "operator")...), atIn(t, "callbacks.cc", "operator")+": an exception has left the operator")
	for _, call := range []string{"MPI_Wait", "MPI_Waitall", "MPI_Test"} {
		r := c.Run(t, launch("gompi run -n 2", a.command(t, "callbacks.cc", "nonblocking", call))...)
		wantEnded(t, r, ": an exception has left the operator")
	}
	for _, how := range []string{"longjmp", "longjmp-operator"} {
		wantEnded(t, c.Run(t, a.command(t, "callbacks.cc", how)...), "has left an operator or another callback by longjmp")
	}
}

func TestASignalHandlersCallInsideAnotherIsRefused(t *testing.T) {
	t.Parallel()
	r := testcluster.Borrow(t).Run(t, standardABI(t).command(t, "callbacks.cc", "signal")...)
	wantEnded(t, r, "a signal handler has interrupted an MPI call")
}
