//go:build e2e

package native_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

func withoutPerf(t *testing.T) *testcluster.Cluster {
	t.Helper()
	return twoNodes(t, testcluster.Config{DaemonPrefix: testcluster.NoPerf(t)})
}

func TestTimedPtraceStandsInForPerf(t *testing.T) {
	t.Parallel()
	const ptrace = "GOMPI_STALL_PTRACE=on"
	eachPeer(t, debianPeers, func(t *testing.T, peer peermpi.Peer) {
		c := withoutPerf(t)
		r := c.Do(t, srun(subject.Layout, envOf(peer, abortSoon, ptrace), branchInC(t, peer), input))
		wantAbort(t, r, classicReport(t, "branch.c"))
		wantHealthy(t, c, peer, 2, "loop", ptrace)
		c.AssertClean(t)
	})
}

// The rank that raises waits in MPI_Finalize, which its server knows of.
func TestAnExceptionInPython(t *testing.T) {
	t.Parallel()
	const notice = "gompi: a fence has held rank 3 on n2 for 2s; it is missing ranks 0-2 on n1 (busy elsewhere)"
	start := func(t *testing.T, c *testcluster.Cluster) *testcluster.Process {
		p := c.Start(t, branchInPython(t, c, peermpi.OpenMPI4(), []string{"GOMPI_STALL_REPORT=2s"}, "raise"))
		t.Cleanup(func() {
			c.Run(t, "scancel", "1").OK(t)
			p.Wait(t)
		})
		p.WaitOutput(t, "FileNotFoundError", 1)
		p.WaitOutput(t, notice, 1)
		return p
	}
	t.Run("without perf", func(t *testing.T) {
		t.Parallel()
		start(t, withoutPerf(t))
	})
	t.Run("with perf", func(t *testing.T) {
		t.Parallel()
		p := start(t, twoNodes(t, testcluster.Config{}))
		p.WaitOutput(t, "  rank 3 on n2: waiting in MPI_Finalize, at the end of the Python program\n  odd one out: rank 3 on n2", 1)
	})
}

func TestRanksThatOutlastTheOthers(t *testing.T) {
	t.Parallel()
	peer, c := peermpi.OpenMPI4(), withoutPerf(t)
	env := envOf(peer, "GOMPI_STALL_REPORT=2s", "OMPI_MCA_async_mpi_finalize=1") // with no fence, the others exit
	p := c.Start(t, srun(subject.Layout, env, habits(t, peer), "late-finalize", input))
	p.WaitOutput(t, "gompi: rank 3 on n2 has not finalized, 2s after ranks 0-2 on n1 did", 1)
	c.Root(t, "n2", "touch "+input)
	r := p.Wait(t)
	// The three ranks of n1 may be a period behind the other in MPI_Init, and the servers then say so.
	said := slices.DeleteFunc(subject.Messages(r.Stderr), func(line string) bool { return strings.Contains(line, "a fence has held") })
	if r.Code != 0 || len(said) != 1 {
		t.Errorf("want one notice and success, got %v", r)
	}
	c.AssertClean(t)
}
