//go:build e2e

package faults

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// Each pause outlasts the shortest peer timeout, so it stands for a pause of any length.
const (
	shortTimeout = "GOMPI_PEER_TIMEOUT=2s"
	pause        = 3 * time.Second
)

// waitingWithShortTimeout is Waiting, but no rank calls init until every task runs.
// The timeout also bounds how long after the first init a node may join.
func waitingWithShortTimeout(t *testing.T, c *testcluster.Cluster, m subject.MPI) subject.Job {
	t.Helper()
	const script = `echo started; until [ -e "$0" ]; do sleep 0.02; done; exec "$@"`
	start, finish := subject.NewGate(c), subject.NewGate(c)
	cmd := m.Srun(t, subject.Layout, "wait", string(finish))
	cmd.Args = slices.Insert(cmd.Args, slices.Index(cmd.Args, m.Program(t)), "sh", "-c", script, string(start))
	cmd.Env = append(cmd.Env, shortTimeout)
	job := subject.Job{Process: c.Start(t, cmd), Gate: finish}
	job.WaitOutput(t, "started", 4)
	start.Open(t)
	job.WaitOutput(t, "ready", 4)
	return job
}

func allStopped(c *testcluster.Cluster, host, name string) bool {
	found := subject.Find(c, host, name)
	return len(found) > 0 && !slices.ContainsFunc(found, func(p testcluster.Proc) bool { return p.State != "T" })
}

// One job meets them all in turn, since starting it costs more than any of them.
func TestNoFalseAlarms(t *testing.T) {
	t.Parallel()
	subject.Each(t, func(t *testing.T, m subject.MPI) {
		c := testcluster.Borrow(t)
		job := waitingWithShortTimeout(t, c, m)
		id, program := subject.JobID(t, c), "crank"
		if m.Name == subject.Go.Name {
			program = "gorank"
		}

		if err := job.Signal(syscall.SIGUSR1); err != nil { // srun forwards it
			t.Fatal(err)
		}
		job.WaitOutput(t, "signalled", 4)
		c.Run(t, "scancel", "--signal=USR1", id).OK(t)
		job.WaitOutput(t, "signalled", 8)

		subject.Signal(t, c, "n2", program, "STOP") // as a debugger does
		testcluster.Eventually(t, "rank 3 to stop", func() bool { return allStopped(c, "n2", program) })
		time.Sleep(pause)
		subject.Signal(t, c, "n2", program, "CONT")
		job.Finish(t)
	})
}

func TestSuspendAndResume(t *testing.T) {
	t.Parallel()
	subject.Each(t, func(t *testing.T, m subject.MPI) {
		c := testcluster.Borrow(t)
		job := waitingWithShortTimeout(t, c, m)
		id := subject.JobID(t, c)
		c.Root(t, testcluster.Head, `scontrol suspend "$1"`, id)
		testcluster.Eventually(t, "the servers to stop", func() bool { return allStopped(c, "n1", "gompid") && allStopped(c, "n2", "gompid") })
		time.Sleep(pause)
		c.Root(t, testcluster.Head, `scontrol resume "$1"`, id)
		job.Finish(t)
	})
}

// Ending a job on purpose is no fault, and leaves nothing even though gompid is killed with the ranks.
func TestCancelIsQuiet(t *testing.T) {
	t.Parallel()
	for name, suffix := range map[string]string{"job": "", "step": ".0"} {
		for _, m := range []subject.MPI{subject.Go, subject.OpenMPI} {
			t.Run(name+"/"+m.Name, func(t *testing.T) {
				t.Parallel()
				c := testcluster.Borrow(t)
				job := m.Waiting(t, c)
				c.Run(t, "scancel", subject.JobID(t, c)+suffix).OK(t)
				if r := job.Wait(t); r.Code == 0 || len(subject.Messages(r.Stderr)) > 0 {
					t.Errorf("want a failure with no word from gompi, got %v", r)
				}
			})
		}
	}
}
