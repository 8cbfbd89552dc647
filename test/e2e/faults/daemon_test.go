//go:build e2e

package faults

import (
	"os"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// removeSpoolFiles removes what a killed slurmstepd leaves of its own, with or without gompi.
func removeSpoolFiles(t *testing.T, c *testcluster.Cluster, node string) {
	t.Helper()
	c.Root(t, node, `rm -f /run/slurmd/hwloc_topo_[0-9]*.xml "/run/slurmd/$1"_*`, node)
}

func TestDaemonDies(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ name, host, process, message string }{
		{"gompid", "n2", "gompid", `gompid on n2`},
		{"slurmstepd", "n2", "slurmstepd", `slurmstepd on n2 died`},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			subject.Each(t, func(t *testing.T, m subject.MPI) {
				c := testcluster.Borrow(t)
				job := m.Waiting(t, c)
				subject.Signal(t, c, test.host, test.process, "KILL")
				named(t, c, job.Wait(t), test.message)
				if test.process == "slurmstepd" {
					removeSpoolFiles(t, c, test.host)
				}
			})
		})
	}
}

func TestHeadDies(t *testing.T) {
	t.Parallel()
	subject.Each(t, func(t *testing.T, m subject.MPI) {
		c := testcluster.Borrow(t)
		job := m.Waiting(t, c)
		subject.Signal(t, c, testcluster.Head, "gompid", "KILL")
		subject.Failed(t, job.Wait(t), `the head of step \d+\.0 .* died`)
		subject.Logged(t, c, "head")
	})
}

func TestSrunDies(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	job := subject.OpenMPI.Waiting(t, c)
	if err := job.Signal(os.Kill); err != nil {
		t.Fatal(err)
	}
	c.AssertClean(t)
}

func TestNodeCutOff(t *testing.T) {
	t.Parallel()
	subject.Each(t, func(t *testing.T, m subject.MPI) {
		c := testcluster.Start(t, testcluster.Config{Nodes: 2, Conf: []string{"MessageTimeout=10"}})
		job := waitingWithShortTimeout(t, c, m)
		c.Root(t, testcluster.Head, "ip link set v2 nomaster")
		r := job.Wait(t)
		c.Root(t, testcluster.Head, "ip link set v2 master eth0")
		named(t, c, r, `n2.*GOMPI_PEER_TIMEOUT`)
		c.AssertClean(t)
	})
}

func gompidOfRelease(t *testing.T, release, oldest, newest string) string {
	t.Helper()
	const set = " -X github.com/gompi-hpc/gompi/internal/proto/version."
	return testcluster.GoProgram(t, "../../../cmd/gompid", "-ldflags="+set+"Release="+release+set+"oldestProtocol="+oldest+set+"newestProtocol="+newest)
}

func TestVersionSkewBetweenNodes(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Config{Nodes: 2})
	replaceGompid(t, c, "n2", gompidOfRelease(t, "0.99.0", "1", "7"))
	for _, m := range []subject.MPI{subject.Go, subject.OpenMPI} {
		subject.Succeeded(t, c.Do(t, m.Srun(t, subject.Layout, "loop", "1")), 4)
	}

	replaceGompid(t, c, "n2", gompidOfRelease(t, "9.0.0", "7", "7"))
	for _, m := range []subject.MPI{subject.Go, subject.OpenMPI, subject.MPICH} {
		r := c.Do(t, m.Srun(t, subject.Layout, "loop", "1"))
		for _, side := range []string{`n2`, `9\.0\.0`, `head`, `0\.\d+\.\d+`} {
			named(t, c, r, side)
		}
	}
	if out := c.Srun(t, "-N2", "hostname").OK(t); !strings.Contains(out, "n2") {
		t.Errorf("a program without MPI printed %q", out)
	}
	c.AssertClean(t)
}
