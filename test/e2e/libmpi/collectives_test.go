//go:build e2e

package libmpi_test

import (
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

func TestLongCollectivesOverDifferentLayouts(t *testing.T) {
	t.Parallel()
	command := standardABI(t).command(t, "pieces.c")
	wantPassed(t, testcluster.Borrow(t).Run(t, launch("srun --mpi=gompi -N 2 -n 3", command)...), "3")
}

func TestTopologiesCollectivesAndKinds(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"topology.c", "persistent.c", "signatures.c", "kinds.c"} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			c, command := testcluster.Borrow(t), standardABI(t).command(t, source)
			wantPassed(t, c.Run(t, command...), "1")
			wantPassed(t, c.Run(t, launch("srun --mpi=gompi -N 3 -n 5", command)...), "5")
			if source == "signatures.c" { // whose checks depend on the algorithm
				wantPassed(t, c.Run(t, launch("gompi run -n 4", command)...), "4")
				wantPassed(t, c.Run(t, launch("srun --mpi=gompi -N 4 -n 4", command)...), "4")
			} else if source != "kinds.c" { // Debian's MPICH is too old to build it
				wantPassed(t, c.Run(t, launch("gompi run -n 2", mpichABI().command(t, source))...), "2")
			}
		})
	}
}
