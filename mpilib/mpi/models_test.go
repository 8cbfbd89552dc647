package mpi_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
	"github.com/gompi-hpc/gompi/test/model/modelcheck"
)

func TestFeaturesMatchSerialModels(t *testing.T) {
	for _, check := range modelcheck.Checks {
		for _, job := range []struct{ ranks, nodes, seeds int }{{1, 1, 4}, {2, 2, 6}, {4, 1, 4}, {7, 3, 4}} {
			t.Run(fmt.Sprintf("%s/%d ranks on %d nodes", check.Name, job.ranks, job.nodes), func(t *testing.T) {
				dir := t.TempDir()
				mpitest.Run(t, job.ranks, func(t *testing.T, c *mpi.Comm) {
					for seed := range uint64(job.seeds) {
						mustWork(t, check.Run(t.Context(), c, seed, dir))
					}
				}, mpitest.Nodes(job.nodes))
			})
		}
	}
}

// refused checks that err is of the given kind and mentions text.
func refused(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q that mentions %q", err, kind, text)
	}
}

// errorOf drops the first of two results.
func errorOf[T any](_ T, err error) error { return err }

// onRank returns odd on the given rank, and usual on the others.
func onRank[T any](c *mpi.Comm, rank int, odd, usual T) T {
	if c.Rank() == rank {
		return odd
	}
	return usual
}
