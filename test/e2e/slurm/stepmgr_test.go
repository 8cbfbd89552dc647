//go:build e2e

package slurm

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// needSlurm skips the test unless Slurm is at least the release that brought a feature.
func needSlurm(t *testing.T, release int, feature string) {
	t.Helper()
	if testcluster.SlurmRelease() < release {
		t.Skipf("%s needs Slurm %d.%02d or later", feature, release/100, release%100)
	}
}

// allocateWithStepmgr starts job 1 on two nodes. A slurmstepd makes its steps, in place of slurmctld.
func allocateWithStepmgr(t *testing.T) *testcluster.Cluster {
	t.Helper()
	if err := testcluster.CgroupsAvailable(); err != nil {
		t.Skip(err)
	}
	c := testcluster.Start(t, testcluster.Config{
		Nodes: 2, Conf: []string{"SlurmctldParameters=enable_stepmgr", "PrologFlags=Contain", "ProctrackType=proctrack/cgroup"},
	})
	c.Run(t, "salloc", "-N2", "--exclusive", "--no-shell").OK(t)
	if job := c.Run(t, "scontrol", "show", "job", "1").OK(t); !strings.Contains(job, "StepMgrEnabled=Yes") {
		t.Fatalf("the job has no stepmgr:\n%s", job)
	}
	return c
}

const inJob = "--jobid=1 " + subject.Layout

func TestStepmgr(t *testing.T) {
	t.Parallel()
	needSlurm(t, 2405, "stepmgr")
	c := allocateWithStepmgr(t)

	gate := subject.NewGate(c)
	job := subject.Job{Gate: gate, Process: c.Start(t, subject.Go.Srun(t, inJob, "wait", string(gate)))}
	job.WaitOutput(t, "ready", 4)
	if report := c.Run(t, "gompi", "inspect", "1").OK(t); !strings.Contains(report, "step 1.0 has 4 ranks") {
		t.Errorf("gompi inspect did not find the step:\n%s", report)
	}
	job.Finish(t)

	for _, m := range []subject.MPI{subject.Go, subject.OpenMPI, subject.MPICH} {
		r := c.Do(t, m.Srun(t, inJob, "abort", "9"))
		subject.Failed(t, r, "rank 3 on n2 ")
		if r.Code != 9 {
			t.Errorf("%s: want the abort's exit code, got %v", m.Name, r)
		}
		subject.Succeeded(t, c.Do(t, m.Srun(t, inJob, "loop", "1")), 4)
	}
	c.Run(t, "scancel", "1").OK(t)
	c.AssertClean(t)
}

func TestStepmgrLaunchesAnAsyncStep(t *testing.T) {
	t.Parallel()
	needSlurm(t, 2605, "srun --async")
	c := allocateWithStepmgr(t)
	awaitOutput := func(file, want string) {
		testcluster.Eventually(t, want+" in "+file, func() bool {
			text, _ := os.ReadFile(filepath.Join(c.Home, file))
			return strings.Contains(string(text), want)
		})
	}

	c.Srun(t, "--async", "--jobid=1", "-N2", "-n2", "-o", "plain.%t", "sh", "-c", "echo ready; exec sleep 600").OK(t)
	awaitOutput("plain.0", "ready")
	awaitOutput("plain.1", "ready")
	for _, node := range c.Nodes {
		if owners := c.Root(t, node, "ps -C gompid -o user="); owners != string(testcluster.User)+"\n" {
			t.Errorf("want one gompid on %s, the user's, got %q", node, owners)
		}
	}
	c.Run(t, "scancel", "1.0").OK(t)

	c.Do(t, subject.Go.Srun(t, "--async -o mpi "+inJob, "abort", "9")).OK(t)
	awaitOutput("mpi", "MPI programs cannot run in step 1.1: ")
	subject.Succeeded(t, c.Do(t, subject.Go.Srun(t, inJob, "loop", "1")), 4)
	c.Run(t, "scancel", "1").OK(t)
	c.AssertClean(t)
}
