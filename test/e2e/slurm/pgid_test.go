//go:build e2e

package slurm

import (
	"testing"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// Under proctrack/pgid a step lasts until its tasks' process group is empty, and gompid is in that group.
func TestStepsEndUnderProctrackPgid(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Config{Nodes: 2, Conf: []string{"ProctrackType=proctrack/pgid"}})

	c.Srun(t, "-N1", "true").OK(t)
	subject.Succeeded(t, c.Do(t, subject.Go.Srun(t, subject.Layout, "loop", "1")), 4)
	subject.Failed(t, c.Do(t, subject.Go.Srun(t, subject.Layout, "exit", "0")), `rank 3 on n2 .*without finalizing`)

	// Slurm kills gompid together with the ranks, as it does at a time limit.
	job := c.Start(t, subject.Go.Srun(t, subject.Layout, "wait", string(subject.NewGate(c))))
	job.WaitOutput(t, "ready", 4)
	c.Run(t, "scancel", "--me").OK(t)
	if r := job.Wait(t); r.Code == 0 {
		t.Errorf("a cancelled step succeeded: %v", r)
	}
	c.AssertClean(t)
}
