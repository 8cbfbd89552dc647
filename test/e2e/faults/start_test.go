//go:build e2e

package faults

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// replaceGompid shows another file as gompid on one host.
func replaceGompid(t *testing.T, c *testcluster.Cluster, host, file string) {
	t.Helper()
	c.Root(t, host, `mount --bind "$1" "$2"`, file, filepath.Join(c.Prefix, "bin/gompid"))
}

// wrapGompid has a host run a line of shell before gompid itself.
func wrapGompid(t *testing.T, c *testcluster.Cluster, host, line string) {
	t.Helper()
	wrapper := filepath.Join(c.Home, "gompid-on-"+host)
	script := fmt.Sprintf("#!/bin/sh\n%s\nexec '%s' \"$@\"\n", line, testcluster.GoProgram(t, "../../../cmd/gompid"))
	// Another test's fork could hold a file of ours open for writing, and so make its exec fail.
	c.Root(t, host, `printf %s "$1" >"$2" && chmod 755 "$2"`, script, wrapper)
	replaceGompid(t, c, host, wrapper)
}

func TestHeadCannotStart(t *testing.T) {
	t.Parallel()
	subject.Each(t, func(t *testing.T, m subject.MPI) {
		c := testcluster.Borrow(t)
		for _, options := range []string{"-w n1 -n1", subject.Layout + " --kill-on-bad-exit"} {
			cmd := m.Srun(t, options+" --propagate=NONE", "loop", "1")
			cmd.Args = append([]string{"sh", "-c", `ulimit -v 500000; MALLOC_ARENA_MAX=1 exec "$@"`, "sh"}, cmd.Args...)
			r := c.Do(t, cmd)
			if strings.Contains(r.Stdout, "finished") {
				t.Errorf("the job went on: %v", r)
			}
			subject.FailedWithoutHead(t, r, 2, `n[12] cannot join .*ulimit -v`)
			subject.Logged(t, c, "cannot join the step's head")
		}
	})
}

func TestGompidIsBroken(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Config{Nodes: 1})
	for file, reason := range map[string]string{"/etc/passwd": "Permission denied", "/bin/false": "it exited at once"} {
		replaceGompid(t, c, "n1", file)
		named(t, c, c.Do(t, subject.Go.Srun(t, "-n3 --kill-on-bad-exit", "loop", "1")), `cannot start .*/gompid on n1: `+reason)
	}
	c.AssertClean(t)
}

// When gompid says why it gives up, the tasks that it leaves unanswered add nothing.
func TestGompidGivesUp(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ name, line, message string }{
		{"newer plugin", `set -- "$1" 2`, `on n1, mpi_gompi.so speaks version 2`},
		{"bad parameters", `exec 4</dev/null`, `gompid on n1 cannot serve this step`},
		{"few descriptors", `ulimit -n 24`, `gompid on n1 cannot .*too many open files.*ulimit -n`},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Start(t, testcluster.Config{Nodes: 1})
			wrapGompid(t, c, "n1", test.line)
			subject.Failed(t, c.Do(t, subject.Go.Srun(t, "-n16", "loop", "1")), test.message)
			c.AssertClean(t)
		})
	}
}

// gompid is killed when it has started some of its node's tasks and not yet the others.
func TestGompidDiesAmongItsTasks(t *testing.T) {
	t.Parallel()
	plugin, err := testcluster.BuildC(peermpi.Peer{Compiler: "cc"}, "testdata/holdtask.c",
		"-shared", "-fPIC", "-I"+filepath.Join(testcluster.SlurmPrefix(), "include"))
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ name, then, message string }{
		{"the head says so", `exec "$0" loop 1`, `gompid on n1 \(ranks 0-2\) died`},
		{"a task says so if no rank calls init", `exit`, `gompid on n1 died while its tasks were starting`},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Start(t, testcluster.Config{Nodes: 2, Files: map[string]string{"plugstack.conf": "required " + plugin + "\n"}})
			gate := subject.NewGate(c)
			job := c.Start(t, testcluster.Cmd{
				Args: append(strings.Fields("srun --mpi=gompi "+subject.Layout), "sh", "-c", "echo started; "+test.then, subject.Go.Program(t)),
				Env:  []string{"HELD_TASK=2", "HELD_GATE=" + string(gate)},
			})
			job.WaitOutput(t, "started", 3)
			subject.Signal(t, c, "n1", "gompid", "KILL")
			gate.Open(t)
			named(t, c, job.Wait(t), test.message)
			c.AssertClean(t)
		})
	}
}

// A rank must not run before the head knows its server, or that server's death would go unseen.
func TestGompidDiesWhileTheHeadIsSlow(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Config{Nodes: 2})
	wrapGompid(t, c, testcluster.Head, "/bin/sleep 0.5")
	const script = `test "$SLURMD_NODENAME" = n2 && pkill -KILL -x -P "$PPID" gompid; exec "$0" loop 1`
	r := c.Run(t, append(strings.Fields("srun --mpi=gompi "+subject.Layout), "sh", "-c", script, subject.Go.Program(t))...)
	named(t, c, r, `gompid on n2 \(rank 3\) died`)
	c.AssertClean(t)
}

// Slurm's kill reaches tasks that wait for a gompid which does not answer.
func TestCancelWhileGompidHangs(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Config{Nodes: 1})
	wrapGompid(t, c, "n1", "echo started; kill -STOP $$")
	job := c.Start(t, subject.Go.Srun(t, "-n2", "loop", "1"))
	job.WaitOutput(t, "started", 1)
	testcluster.Eventually(t, "the tasks to wait", func() bool { return len(subject.Find(c, "n1", "slurm-task")) == 2 })
	c.Run(t, "scancel", "--signal=KILL", subject.JobID(t, c)+".0").OK(t)
	if r := job.Wait(t); r.Code == 0 || len(subject.Messages(r.Stderr)) > 0 {
		t.Errorf("want a failure with no word from gompi, got %v", r)
	}
	c.AssertClean(t)
}
