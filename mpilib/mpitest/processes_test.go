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

func TestRunProcesses(t *testing.T) {
	t.Parallel()
	t.Run("a/name (with.marks)", func(t *testing.T) {
		for nodes := 1; nodes <= 2; nodes++ {
			mpitest.RunProcesses(t, 4, func(t *testing.T, c *mpi.Comm) {
				pids, err := mpi.AppendAllgather(t.Context(), c, nil, []int{os.Getpid()})
				distinct := map[int]bool{os.Getppid(): true}
				for _, pid := range pids {
					distinct[pid] = true
				}
				if err != nil || len(distinct) != 5 {
					t.Fatalf("the ranks are processes %v: %v", pids, err)
				}
				if node, err := c.SplitNode(t.Context()); err != nil || node.Size() != 4/nodes {
					t.Errorf("on %d nodes, SplitNode gave %v, %v", nodes, node, err)
				}
			}, mpitest.Nodes(nodes))
		}
	})
}

const faultVariable = "MPITEST_PROCESS_FAULT"

// TestRunProcessesReportsFaults runs itself, since the inner test has to fail.
func TestRunProcessesReportsFaults(t *testing.T) {
	t.Parallel()
	if fault := os.Getenv(faultVariable); fault != "" {
		runFaultyProcesses(t, fault)
		return
	}
	for fault, want := range map[string][]string{
		"fatal": {"rank 1 failed", "on purpose", "--- FAIL: TestRunProcessesReportsFaults/rank1"},
		"error": {"rank 1 failed", "on purpose"},
		"exit":  {"rank 1 has ended: it exited without finishing the test"},
		"abort": {"rank 1 on n0 called Abort with code 0: on purpose"},
		"stall": {"no rank has made progress", "rank 0 waits in Send", "rank 1 waits in Send", "processes_test.go:"},
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			inner := exec.Command(os.Args[0], "-test.run=^TestRunProcessesReportsFaults$")
			inner.Env = append(os.Environ(), faultVariable+"="+fault)
			output, err := inner.CombinedOutput()
			for _, part := range want {
				if err == nil || !strings.Contains(string(output), part) {
					t.Fatalf("want a failure with %q, got %v:\n%s", part, err, output)
				}
			}
		})
	}
}

func runFaultyProcesses(t *testing.T, fault string) {
	var opts []mpitest.Option
	if fault == "stall" {
		opts = []mpitest.Option{mpitest.Synchronous(), mpitest.StallAfter(200 * time.Millisecond)}
	}
	mpitest.RunProcesses(t, 2, func(t *testing.T, c *mpi.Comm) {
		switch {
		case fault == "stall":
			_ = mpi.Send(t.Context(), c, []int{0}, 1-c.Rank(), 0)
		case c.Rank() == 0 && fault != "error":
			select {}
		case c.Rank() == 0:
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
