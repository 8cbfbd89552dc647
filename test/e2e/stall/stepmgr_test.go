//go:build e2e

package stall_test

import (
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

// Under the stepmgr of Slurm 24.05 and later, squeue lists no step that srun started, and scontrol
// lists them only for a named job. These commands behave so with any Slurm.
const hideSteps = `mkdir /run/stepmgr && cd /run/stepmgr
cat >squeue <<END
#!/bin/sh
$(command -v squeue) "\$@" | grep -v '^ *[0-9_+]*\.[0-9]'
END
cat >scontrol <<END
#!/bin/sh
case "\$*" in *step | *steps) exit ;; esac
exec $(command -v scontrol) "\$@"
END
chmod 755 . squeue scontrol`

func withStepmgr(script string) testcluster.Cmd {
	return testcluster.Cmd{Host: "n3", Args: []string{"sh", "-c", "PATH=/run/stepmgr:$PATH; " + script}}
}

func TestInspectFindsStepsThatSqueueDoesNotList(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Config{Nodes: 3})
	c.Root(t, "n3", hideSteps)
	c.Root(t, "n1", "touch "+input)
	c.Run(t, "sbatch", "-w", "n[1-2]", "-n4", "-m", "plane=3", "--wrap", "until [ -e go ]; do sleep 0.1; done; srun --mpi=gompi "+
		testcluster.GoProgram(t, "./testdata/branch")+" "+input+" recv").OK(t)
	if r := c.Do(t, withStepmgr("gompi inspect 1")); r.Code != 1 || !strings.Contains(r.Stderr, "job 1 has no running step") {
		t.Errorf("before the step began, got %v", r)
	}
	c.Run(t, "touch", "go").OK(t)
	awaitReport(t, c, withStepmgr("gompi inspect 1"), classicReport(t))
	if listed := c.Do(t, withStepmgr("squeue --noheader --steps --format=%i")).OK(t); strings.TrimSpace(listed) != "1.batch" {
		t.Errorf("squeue lists %q", listed)
	}
}

func TestInspectAnElementOfAnArray(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Config{Nodes: 2})
	c.Run(t, "sbatch", "--array=1-2", "--exclusive", "-N1", "--wrap", "srun --mpi=gompi -n$SLURM_ARRAY_TASK_ID sleep 600").OK(t)
	awaitReport(t, c, inspect("1_1"), "step 2.0 has 1 rank")
	awaitReport(t, c, inspect("1_2"), "step 1.0 has 2 ranks")
}

func TestInspectAJobWithNoStep(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Config{Nodes: 1})
	c.Run(t, "salloc", "--no-shell").OK(t)
	if r := c.Do(t, inspect("1")); r.Code != 1 || r.Stderr != "gompi: job 1 has no running step\n" {
		t.Error(r)
	}
}
