//go:build e2e

// Package faults checks that a fault in any MPI job ends it with one message, on the
// terminal and in slurmd.log, and leaves nothing behind; and that nothing else does.
package faults

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// named checks that a job failed with one message that matches pattern and is in slurmd.log too.
func named(t *testing.T, c *testcluster.Cluster, r testcluster.Result, pattern string) {
	t.Helper()
	subject.Logged(t, c, strings.TrimPrefix(subject.Failed(t, r, pattern), "gompi: "))
	if strings.Contains(r.Stdout, "finished") {
		t.Errorf("the job went on: %v", r)
	}
}

func TestRankFaults(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, layout, args, message string
		code                        int
	}{
		{"killed", subject.Layout, "killed", `rank 3 on n2 .*(killed|without finalizing)`, 0},
		{"killed among others", "-N2 -n4 --ntasks-per-node=2 -m cyclic", "killed", `rank 3 on n2 .*(killed|without finalizing)`, 0},
		{"exit without finalizing", subject.Layout, "exit 0", `rank 3 on n2 .*without finalizing`, 1},
		{"abort", subject.Layout, "abort 42", `rank 3 on n2 .*(?i:abort).*42`, 42},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			subject.Each(t, func(t *testing.T, m subject.MPI) {
				c := testcluster.Borrow(t)
				cmd := m.Srun(t, test.layout, strings.Fields(test.args)...)
				if m.Name == subject.MPICH.Name && test.args == "exit 0" {
					// MPICH's other ranks would abort or crash at once, and n1 might see that before n2 sees the exit.
					cmd.Args[slices.Index(cmd.Args, m.Program(t))] = testcluster.CProgram(t, peermpi.MPICH4(), "testdata/vanish.c")
				}
				r := c.Do(t, cmd)
				named(t, c, r, test.message)
				if test.code != 0 && r.Code != test.code {
					t.Errorf("want exit code %d, got %v", test.code, r)
				}
			})
		})
	}
}

// withLastRank runs a script on rank 3 in place of, or before, the program, which is "$@".
func withLastRank(t *testing.T, m subject.MPI, script string) testcluster.Cmd {
	t.Helper()
	cmd := m.Srun(t, subject.Layout, "loop", "1")
	at := slices.Index(cmd.Args, m.Program(t))
	cmd.Args = slices.Insert(cmd.Args, at, "sh", "-c", `if [ $SLURM_PROCID = 3 ]; then `+script+`; fi; exec "$@"`, "sh")
	return cmd
}

func TestExitBeforeInit(t *testing.T) {
	t.Parallel()
	subject.Each(t, func(t *testing.T, m subject.MPI) {
		c := testcluster.Borrow(t)
		named(t, c, c.Do(t, withLastRank(t, m, "exit 0")), `rank 3 on n2 .*(before|without) .*(init|MPI)`)
	})
}

// On a busy machine another rank may not have called init yet either, or n2 may not have joined.
var lastRankMissing = regexp.MustCompile(`rank 3 on n2|ranks [\d,-]+3 on n\[1-2\](: has| \(init) not called|n2 \(rank 3\)`)

func TestFenceThatNeverCompletes(t *testing.T) {
	t.Parallel()
	subject.Each(t, func(t *testing.T, m subject.MPI) {
		c := testcluster.Borrow(t)
		cmd := withLastRank(t, m, "exec sleep 1000")
		cmd.Env = append(cmd.Env, "GOMPI_STALL_REPORT=off", "GOMPI_STALL_ABORT=2s")
		r := c.Do(t, cmd)
		missing := lastRankMissing.FindString(r.Stderr)
		if r.Code == 0 || missing == "" {
			t.Fatalf("want a failure that names the missing rank and node, got %v", r)
		}
		subject.Logged(t, c, missing)
	})
}

func TestDifferentLibrariesInOneJob(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		most, last subject.MPI
		names      []string
	}{
		{subject.OpenMPI, subject.MPICH, []string{"Open MPI", "PMI-1"}},
		{subject.Go, subject.OpenMPI, []string{"gompi 0", "Open MPI"}},
		{subject.MPICH, subject.Go, []string{"PMI-1", "gompi 0"}},
	} {
		t.Run(test.most.Name+"+"+test.last.Name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Borrow(t)
			cmd := withLastRank(t, test.most, "exec "+test.last.Program(t)+" loop 1")
			cmd.Env = append(cmd.Env, test.last.Env...)
			r := c.Do(t, cmd)
			for _, name := range append(test.names, "n1", "n2") {
				named(t, c, r, name)
			}
		})
	}
}

func TestAbortWithCodeZero(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	r := c.Do(t, subject.Go.Srun(t, subject.Layout, "abort", "0"))
	if strings.Contains(r.OK(t), "finished") || len(subject.Messages(r.Stderr)) != 1 {
		t.Errorf("want an early end with one message, got %v", r)
	}
}

func TestAbortEndsEveryComponent(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	program := subject.Go.Program(t)
	r := c.Srun(t, "-w", "n1", "-n2", program, "abort", "42", ":", "-w", "n2", "-n2", program, "abort", "42")
	named(t, c, r, `rank 3 on n2 .*(?i:abort)`)
	if r.Code != 42 {
		t.Errorf("want exit code 42, got %v", r)
	}
}

// A rank may be killed before the server has read the name of its shared memory.
func TestASegmentThatWasNeverAnnouncedIsRemoved(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	c.Srun(t, "-w", "n1", "touch", "/dev/shm/vader_segment.unannounced").OK(t)
	r := c.Do(t, subject.OpenMPI.Srun(t, subject.Layout, "abort", "42"))
	subject.Failed(t, r, `(?i:abort)`)
	c.AssertClean(t)
}
