package mpitest_test

import (
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func TestARankThatComputesBesideAListenerIsNotStalled(t *testing.T) {
	const limit = 300 * time.Millisecond
	rank := func(t *testing.T, c *mpi.Comm) {
		heard := make(chan error)
		go func() {
			_, err := mpi.Recv(t.Context(), c, []int{0}, 0, 0)
			heard <- err
		}()
		for began := time.Now(); time.Since(began) < 3*limit; {
			continue
		}
		if err := mpi.Send(t.Context(), c, []int{0}, 0, 0); err != nil {
			t.Error(err)
		}
		if err := <-heard; err != nil {
			t.Error(err)
		}
	}
	t.Run("Run", func(t *testing.T) { mpitest.Run(t, 1, rank, mpitest.StallAfter(limit)) })
	t.Run("RunProcesses", func(t *testing.T) { mpitest.RunProcesses(t, 1, rank, mpitest.StallAfter(limit)) })
}
