//go:build e2e

package features_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// Open MPI runs under its own launcher, so that nothing of gompi's has a part
// in the reference results.
func TestSameResultsAsOpenMPI(t *testing.T) {
	t.Parallel()
	const seeds = 12
	peer := peermpi.OpenMPI4()
	reference, twin := testcluster.CProgram(t, peer, "testdata/scenarios.c"), testcluster.GoProgram(t, "./testdata/scenarios")
	c := testcluster.Borrow(t)

	// results runs a job in a new directory, and returns the files that it leaves.
	results := func(name string, args ...string) map[string]string {
		dir := filepath.Join(c.Home, name)
		c.Run(t, "mkdir", dir).OK(t)
		c.Do(t, testcluster.Cmd{Dir: dir, Args: append(args, fmt.Sprint(seeds))}).OK(t)
		entries, err := os.ReadDir(dir)
		if err != nil {
			t.Fatal(err)
		}
		files := map[string]string{}
		for _, entry := range entries {
			data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				t.Fatal(err)
			}
			files[entry.Name()] = string(data)
		}
		return files
	}
	for _, ranks := range []int{3, 6, 8} {
		n := fmt.Sprint(ranks)
		// Open MPI 4.1's default one-sided component crashes in Compare_and_swap within a node.
		want := results("openmpi"+n, peer.Launcher, "--oversubscribe", "--mca", "mpi_yield_when_idle", "1", "--mca", "osc", "sm", "-n", n, reference)
		got := results("gompi"+n, "srun", "--mpi=gompi", "-N3", "-n", n, twin)
		if len(want) != ranks+seeds || !strings.Contains(want["rank.0"], fmt.Sprint("ReadAll, seed ", seeds-1)) {
			t.Fatalf("Open MPI left %d files on %d ranks, and logged:\n%s", len(want), ranks, want["rank.0"])
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("on %d ranks (-Open MPI +gompi):\n%s", ranks, diff)
		}
	}
}
