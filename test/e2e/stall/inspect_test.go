//go:build e2e

package stall_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// awaitReport inspects until the report holds want.
func awaitReport(t *testing.T, c *testcluster.Cluster, cmd testcluster.Cmd, want string) {
	t.Helper()
	var last testcluster.Result
	defer func() {
		if t.Failed() {
			t.Logf("the last inspection: %v", last)
		}
	}()
	testcluster.Eventually(t, "a report with "+want, func() bool {
		last = c.Do(t, cmd)
		return last.Code == 0 && strings.Contains(last.Stdout, want)
	})
}

func inspect(args ...string) testcluster.Cmd {
	return testcluster.Cmd{Args: append([]string{"gompi", "inspect"}, args...)}
}

func TestInspectALiveStep(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Config{Nodes: 3}) // n3 has no process of the job
	c.Root(t, "n1", "touch "+input)
	p := c.Start(t, testcluster.Cmd{Args: []string{
		"srun", "--mpi=gompi", "-w", "n[1-2]", "-n4", "-m", "plane=3", testcluster.GoProgram(t, "./testdata/branch"), input, "recv",
	}})
	p.WaitOutput(t, "started", 4)
	awaitReport(t, c, inspect("1"), classicReport(t))

	for _, host := range []string{testcluster.Head, "n2", "n3"} {
		for _, account := range []testcluster.Account{testcluster.User, testcluster.Root, testcluster.Stranger} {
			cmd := inspect("1.0")
			cmd.Host, cmd.User = host, account
			r := c.Do(t, cmd)
			if account != testcluster.Stranger && !strings.Contains(r.Stdout, classicReport(t)) {
				t.Errorf("%s on %s got %v", account, host, r)
			}
			if account == testcluster.Stranger && (r.Code != 1 || r.Stdout != "" || !strings.Contains(r.Stderr, "only its owner and root")) {
				t.Errorf("a stranger on %s got %v", host, r)
			}
		}
	}

	stacks := c.Do(t, inspect("--stacks")).OK(t)
	for _, want := range []string{"3 goroutines on ranks 0-2:", "main.run at " + line(t, "alltoall"), "1 goroutine on rank 3:"} {
		if !strings.Contains(stacks, want) {
			t.Errorf("no %q in\n%s", want, stacks)
		}
	}
	var report stall.Report
	if err := json.Unmarshal([]byte(c.Do(t, inspect("--json", "1")).OK(t)), &report); err != nil || report.Format != 1 || fmt.Sprint(report.Cycle) != "[0 3]" {
		t.Errorf("got %#v, %v", report, err)
	}
	for arg, want := range map[string]string{"1.99": "step 1.99 is not running", "999": "cannot find job 999", "nonsense": "name one of your jobs on this host: 1.0"} {
		if r := c.Do(t, inspect(arg)); r.Code != 1 || !strings.Contains(r.Stderr, want) {
			t.Errorf("want %q, got %v", want, r)
		}
	}

	for _, proc := range c.Processes("n2") {
		if proc.Name == "branch" {
			c.Root(t, "n2", `kill -STOP "$1"`, fmt.Sprint(proc.PID))
			awaitReport(t, c, inspect("1"), "rank 3 on n2: stopped by a signal")
			c.Root(t, "n2", `kill -CONT "$1"`, fmt.Sprint(proc.PID))
		}
	}
	c.Run(t, "scancel", "1").OK(t)
	p.Wait(t)
	c.AssertClean(t)
}

func TestInspectAnotherMPI(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Config{Nodes: 2})
	program := testcluster.CProgram(t, peermpi.OpenMPI4(), "testdata/late.c")
	p := c.Start(t, testcluster.Cmd{Args: []string{"srun", "--mpi=gompi", "-N2", "-n2", program, input}})
	p.WaitOutput(t, "started", 2)
	awaitReport(t, c, inspect("1"), "rank 0 on n1: waiting in MPI_Init, at main")
	awaitReport(t, c, inspect("1"), "rank 1 on n2: has not called init; sleeping")
	c.Root(t, "n2", "touch "+input)
	p.Wait(t).OK(t)
	c.AssertClean(t)
}

func TestInspectAJobOfGompiRun(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	late := c.Home + "/late-input"
	p := c.Start(t, testcluster.Cmd{Args: []string{"gompi", "run", "-n", "2", testcluster.GoProgram(t, "./testdata/branch"), late, "poll"}})
	p.WaitOutput(t, "started", 2)
	awaitReport(t, c, inspect(), "outside MPI, at "+line(t, "poll"))
	c.Run(t, "touch", late).OK(t)
	p.Wait(t).OK(t)
}
