package mpitest_test

import (
	"os"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func TestRunProcesses(t *testing.T) {
	t.Parallel()
	t.Run("a/name (with.marks)", func(t *testing.T) {
		for nodes := 1; nodes <= 2; nodes++ {
			mpitest.RunProcesses(t, 4, func(t *testing.T, c *mpi.Comm) {
				pids, err := mpi.AppendAllgather(t.Context(), c, nil, []int{os.Getpid()})
				distinct := map[int]bool{os.Getppid(): true}
				for _, pid := range pids {
					distinct[pid] = true
				}
				if err != nil || len(distinct) != 5 {
					t.Fatalf("the ranks are processes %v: %v", pids, err)
				}
				if node, err := c.SplitNode(t.Context()); err != nil || node.Size() != 4/nodes {
					t.Errorf("on %d nodes, SplitNode gave %v, %v", nodes, node, err)
				}
			}, mpitest.Nodes(nodes))
		}
	})
}
