package mpitest_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

const faultVariable = "MPITEST_FAULT"

// TestFaultsAreReported runs itself, since the inner test has to fail.
func TestFaultsAreReported(t *testing.T) {
	t.Parallel()
	if runner, fault, inner := strings.Cut(os.Getenv(faultVariable), " "); inner {
		runFaulty(t, runner, fault)
		return
	}
	const blamed = "--- FAIL: TestFaultsAreReported/rank1"
	for fault, want := range map[string][]string{
		"fatal": {blamed, "on purpose", "the job has 2 ranks"},
		"error": {blamed, "on purpose"},
		"abort": {"rank 1 on n0 called Abort with code 0: on purpose"},
		"stall": {"gompi: stalled: the job has 2 ranks", "waiting in Send", "faults_test.go:", "wait cycle"},
		"exit":  {blamed, "it exited without finishing the test"},
	} {
		for runner := range runners {
			if fault == "exit" && runner == "Run" {
				continue // a goroutine cannot exit alone
			}
			t.Run(runner+"/"+fault, func(t *testing.T) {
				t.Parallel()
				inner := exec.Command(os.Args[0], "-test.run=^TestFaultsAreReported$")
				inner.Env = append(os.Environ(), faultVariable+"="+runner+" "+fault)
				output, err := inner.CombinedOutput()
				for _, part := range want {
					if err == nil || !strings.Contains(string(output), part) {
						t.Fatalf("want a failure with %q, got %v:\n%s", part, err, output)
					}
				}
			})
		}
	}
}

func runFaulty(t *testing.T, runner, fault string) {
	var opts []mpitest.Option
	if fault == "stall" {
		opts = []mpitest.Option{mpitest.Synchronous(), mpitest.StallAfter(time.Second)}
	}
	runners[runner](t, 2, func(t *testing.T, c *mpi.Comm) {
		switch {
		case fault == "stall":
			_ = mpi.Send(t.Context(), c, []int{0}, 1-c.Rank(), 0)
		case c.Rank() == 0:
			_, _ = mpi.Recv(t.Context(), c, []int{0}, 1, 0) // in vain
		case fault == "fatal":
			t.Fatal("on purpose")
		case fault == "error":
			t.Error("on purpose")
		case fault == "exit":
			os.Exit(0)
		case fault == "abort":
			c.Abort(0, errors.New("on purpose"))
		}
	}, opts...)
}
