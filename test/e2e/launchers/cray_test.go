//go:build e2e

package launchers

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

// install copies a script to where the cluster's user can run it.
func install(t *testing.T, script, dir string) string {
	t.Helper()
	text, err := os.ReadFile(script)
	path := filepath.Join(dir, filepath.Base(script))
	if err == nil {
		err = testcluster.WriteFile(path, text, 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// borrow is testcluster.Borrow for tests that use Slurm's cray_shasta plugin,
// which leaves an empty directory in the spool.
func borrow(t *testing.T) *testcluster.Cluster {
	t.Helper()
	c := testcluster.Borrow(t)
	t.Cleanup(func() {
		for _, node := range c.Nodes {
			_ = os.RemoveAll(c.Path(node, "/run/slurmd/mpi_cray_shasta")) // if it stays, the check for leftovers says so
		}
	})
	return c
}

func rendezvousFiles(c *testcluster.Cluster) []os.DirEntry {
	files, _ := os.ReadDir(rendezvous(c)) // a missing directory holds none
	return files
}

func assertNoRendezvousFile(t *testing.T, c *testcluster.Cluster) {
	t.Helper()
	if files := rendezvousFiles(c); len(files) > 0 {
		t.Errorf("left in GOMPI_RENDEZVOUS: %v", files)
	}
}

func TestCrayFaultsAreNamed(t *testing.T) {
	t.Parallel()
	const pals = "srun --mpi=cray_shasta -w n[1-2] -n3 --distribution=cyclic"
	alps := " " + aprun(t) + " -n 3 -N 2"
	for name, fault := range map[string]struct{ words, action, message string }{
		"no rendezvous":  {"env GOMPI_RENDEZVOUS= " + pals, "wait", "one of 3 ranks, but PALS gives them no way to meet; set GOMPI_RENDEZVOUS"},
		"no size":        {alps, "wait", "set GOMPI_SIZE"},
		"size too large": {"env GOMPI_SIZE=5 GOMPI_PEER_TIMEOUT=3s" + alps, "wait", "3-4 did not join in 3s"},
		"rank vanishes":  {pals, "vanish", "rank 1 on n2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := borrow(t)
			assertFault(t, run(t, c, fault.words, together(3, probe(t), fault.action)...), 1, fault.message)
			assertNoRendezvousFile(t, c)
		})
	}
}

func TestRendezvousSurvivesStaleAndConcurrentJobs(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	start := func(id, rank int) *testcluster.Process {
		return c.Start(t, testcluster.Cmd{Host: c.Nodes[rank], Args: []string{probe(t)}, Env: []string{
			"GOMPI_RENDEZVOUS=" + rendezvous(c), "GOMPI_SIZE=2", "ALPS_APP_ID=" + strconv.Itoa(id), "ALPS_APP_PE=" + strconv.Itoa(rank),
		}})
	}
	killed := start(1, 0)
	testcluster.Eventually(t, "rank 0's file", func() bool {
		files := rendezvousFiles(c)
		return len(files) == 1 && files[0].Name()[0] != '.'
	})
	if err := killed.Signal(os.Kill); err != nil {
		t.Fatal(err)
	}
	killed.Wait(t)

	jobs := [][]*testcluster.Process{{start(1, 1), start(1, 0)}, {start(2, 1), start(2, 0)}}
	for _, ranks := range jobs {
		assertNodes(t, ranks[0].Wait(t).OK(t)+ranks[1].Wait(t).OK(t), "0|1")
	}
	assertNoRendezvousFile(t, c)
}
