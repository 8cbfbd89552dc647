package mpitest_test

import (
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func ExampleRun() {
	var t *testing.T // that of a test function
	mpitest.Run(t, 4, func(t *testing.T, c *mpi.Comm) {
		sum, err := mpi.AllreduceValue(t.Context(), c, c.Rank(), mpi.Sum)
		if sum != 6 || err != nil {
			t.Errorf("got %d, %v", sum, err)
		}
	}, mpitest.Nodes(2))
}
