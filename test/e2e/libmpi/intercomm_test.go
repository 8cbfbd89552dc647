//go:build e2e

package libmpi_test

import (
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

func TestIntercommunicators(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	wantPassed(t, c.Run(t, launch("gompi run -n 2", mpichABI().command(t, "intercomm.c"))...), "2")
	wantPassed(t, c.Run(t, launch("srun --mpi=gompi -N 3 -n 6", standardABI(t).command(t, "intercomm.c"))...), "6")
}
