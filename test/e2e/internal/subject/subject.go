// Package subject is one small MPI program, built with each MPI, for the tests of the
// plugin to run and to mistreat. testdata/gorank describes its modes.
package subject

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// Sources is the programs' directory, as seen from a package in test/e2e/.
const Sources = "../internal/subject/testdata"

// MPI is a library to build the program with.
type MPI struct {
	Name string
	Env  []string
	peer *peermpi.Peer
}

// The libraries. Open MPI is told to yield, since the pretend CPUs are far more than the real
// ones, and not to spend seconds looking for fabrics.
var (
	Go      = MPI{Name: "go"}
	OpenMPI = fromPeer(peermpi.OpenMPI4(), "OMPI_MCA_mpi_yield_when_idle=1", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader,tcp")
	MPICH   = fromPeer(peermpi.MPICH4())
)

func fromPeer(p peermpi.Peer, env ...string) MPI { return MPI{p.Name, append(env, p.Env...), &p} }

// Each runs f as a parallel subtest for each library.
func Each(t *testing.T, f func(*testing.T, MPI)) {
	for _, m := range []MPI{Go, OpenMPI, MPICH} {
		t.Run(m.Name, func(t *testing.T) {
			t.Parallel()
			f(t, m)
		})
	}
}

// Program returns the path of the program.
func (m MPI) Program(t *testing.T) string {
	t.Helper()
	if m.peer == nil {
		return testcluster.GoProgram(t, Sources+"/gorank")
	}
	return testcluster.CProgram(t, *m.peer, Sources+"/crank.c")
}

// Srun returns the command that runs the program with srun's options, which are split at spaces.
func (m MPI) Srun(t *testing.T, options string, args ...string) testcluster.Cmd {
	t.Helper()
	return testcluster.Cmd{
		Args: slices.Concat([]string{"srun", "--mpi=gompi"}, strings.Fields(options), []string{m.Program(t)}, args),
		Env:  slices.Clone(m.Env),
	}
}

// A Gate is a file whose creation lets a waiting program go on.
type Gate string

// NewGate returns a gate that is shut.
func NewGate(c *testcluster.Cluster) Gate { return Gate(filepath.Join(c.Home, "gate-"+rand.Text())) }

// Open creates the file.
func (g Gate) Open(t *testing.T) {
	t.Helper()
	if err := os.WriteFile(string(g), nil, 0o644); err != nil {
		t.Fatal(err)
	}
}

// Layout is three ranks on n1 and the last alone on n2. A lone task is the hard case: the
// node's step ends with it.
const Layout = "-w n1,n2 -N2 -n4 -m plane=3"

// Job is a running step whose last rank waits at a gate.
type Job struct {
	*testcluster.Process
	Gate
}

// Waiting starts four ranks in Layout and returns once they are all ready.
func (m MPI) Waiting(t *testing.T, c *testcluster.Cluster, env ...string) Job {
	t.Helper()
	gate := NewGate(c)
	cmd := m.Srun(t, Layout, "wait", string(gate))
	cmd.Env = append(cmd.Env, env...)
	job := Job{c.Start(t, cmd), gate}
	job.WaitOutput(t, "ready", 4)
	return job
}

// Finish opens the gate and checks that the job ends well.
func (j Job) Finish(t *testing.T) {
	t.Helper()
	j.Open(t)
	Succeeded(t, j.Wait(t), 4)
}

// Succeeded checks that a job of the given size finished, with no word from gompi.
func Succeeded(t *testing.T, r testcluster.Result, size int) {
	t.Helper()
	if !strings.Contains(r.OK(t), fmt.Sprintf("finished with %d", size)) || len(Messages(r.Stderr)) > 0 {
		t.Fatalf("want a quiet job of %d ranks, got %v", size, r)
	}
}

var messagePattern = regexp.MustCompile(`gompi: .*`)

// Messages returns what gompi says in text, a line each.
func Messages(text string) []string { return messagePattern.FindAllString(text, -1) }

// Failed checks that a job ended non-zero with one message, which matches pattern, and returns that.
func Failed(t *testing.T, r testcluster.Result, pattern string) string {
	t.Helper()
	said := Messages(r.Stderr)
	if r.Code == 0 || len(said) != 1 || !regexp.MustCompile(pattern).MatchString(said[0]) {
		t.Fatalf("want a failure with one message that matches %q, got %v", pattern, r)
	}
	return said[0]
}

// FailedWithoutHead is Failed for a step whose nodes cannot agree on who speaks, so that each may.
func FailedWithoutHead(t *testing.T, r testcluster.Result, nodes int, pattern string) {
	t.Helper()
	said := Messages(r.Stderr)
	differs := func(line string) bool { return !regexp.MustCompile(pattern).MatchString(line) }
	if r.Code == 0 || len(said) == 0 || len(said) > nodes || slices.ContainsFunc(said, differs) {
		t.Fatalf("want a failure with 1 to %d messages that match %q, got %v", nodes, pattern, r)
	}
}

// Logged waits for text to appear in some node's slurmd.log.
func Logged(t *testing.T, c *testcluster.Cluster, text string) {
	t.Helper()
	testcluster.Eventually(t, fmt.Sprintf("%q in slurmd.log", text), func() bool { return strings.Contains(c.Log(t), text) })
}

// Find returns the live processes on host with the given name.
func Find(c *testcluster.Cluster, host, name string) []testcluster.Proc {
	return slices.DeleteFunc(c.Processes(host), func(p testcluster.Proc) bool { return p.Name != name || p.State == "Z" })
}

// Signal sends a signal, such as "KILL", to the first process on host with the given name.
func Signal(t *testing.T, c *testcluster.Cluster, host, name, signal string) {
	t.Helper()
	found := Find(c, host, name)
	if len(found) == 0 {
		t.Fatalf("no %s on %s among %v", name, host, c.Processes(host))
	}
	c.Root(t, host, `kill -s "$1" "$2"`, signal, strconv.Itoa(found[0].PID))
}

// JobID returns the id of the cluster's one running job.
func JobID(t *testing.T, c *testcluster.Cluster) string {
	t.Helper()
	return strings.TrimSpace(c.Run(t, "squeue", "--noheader", "--states=running", "--format=%A").OK(t))
}
