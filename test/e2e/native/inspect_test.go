//go:build e2e

package native_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// inspectUntil inspects job 1 until the report holds all of wants.
func inspectUntil(t *testing.T, c *testcluster.Cluster, flag string, wants ...string) {
	t.Helper()
	var last testcluster.Result
	defer func() {
		if t.Failed() {
			t.Logf("the last inspection: %v", last)
		}
	}()
	testcluster.Eventually(t, fmt.Sprintf("a report with %q", wants), func() bool {
		last = c.Run(t, strings.Fields("gompi inspect 1 "+flag)...)
		return !slices.ContainsFunc(wants, func(want string) bool { return !strings.Contains(last.Stdout, want) })
	})
}

func cancel(t *testing.T, c *testcluster.Cluster, p *testcluster.Process) {
	t.Helper()
	c.Run(t, "scancel", "1").OK(t)
	if said := subject.Messages(p.Wait(t).Stderr); len(said) > 0 {
		t.Errorf("the job was disturbed: %q", said)
	}
	c.AssertClean(t)
}

func TestInspect(t *testing.T) {
	t.Parallel()
	at := func(name string) string { return line(t, "branch.c", name) }
	for name, cfg := range map[string]testcluster.Config{"with perf": {}, "without perf": {DaemonPrefix: testcluster.NoPerf(t)}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			peer, c := peermpi.MPICH4(), twoNodes(t, cfg)
			p := c.Start(t, srun(subject.Layout, envOf(peer), branchInC(t, peer), input))
			p.WaitOutput(t, "started", 4)
			inspectUntil(t, c, "", classicReport(t, "branch.c"))
			stack := fmt.Sprintf("  3 threads on ranks 0-2:\n    MPI_Alltoall\n    transpose at %s\n    main at %s\n  1 thread on rank 3:\n", at("alltoall"), at("transpose"))
			inspectUntil(t, c, "--stacks", stack)

			var got stall.Report
			if err := json.Unmarshal([]byte(c.Run(t, "gompi", "inspect", "--json", "1").OK(t)), &got); err != nil {
				t.Fatal(err)
			}
			want := stall.Report{Format: 1, Job: "step 1.0", Size: 4, Groups: []stall.Group{
				{Ranks: "0-2", Hosts: "n1", Doing: stall.Doing{State: "waiting", Call: "MPI_Alltoall", Source: at("alltoall")}},
				{Ranks: "3", Hosts: "n2", Doing: stall.Doing{State: "waiting", Call: "MPI_Recv", Source: at("recv")}, Odd: true},
			}}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
			cancel(t, c, p)
		})
	}
}

func TestInspectShowsPythonFrames(t *testing.T) {
	t.Parallel()
	at := func(name string) string { return line(t, "branch.py", name) }
	peer, c := peermpi.OpenMPI4(), twoNodes(t, testcluster.Config{})
	p := c.Start(t, branchInPython(t, c, peer, nil))
	p.WaitOutput(t, "started", 4)
	inspectUntil(t, c, "--stacks", fmt.Sprintf("    MPI_Alltoall\n    transpose at %s\n    <module> at %s\n", at("alltoall"), at("transpose")))
	cancel(t, c, p)
}
