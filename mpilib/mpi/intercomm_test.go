package mpi_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
	"github.com/gompi-hpc/gompi/test/model/colltest"
)

// joins asserts that ic joins two groups of world's ranks, first before second.
func joins(t *testing.T, ic *mpi.Intercomm, world *mpi.Comm, first, second []int) {
	t.Helper()
	own, other := first, second
	if !slices.Contains(own, world.Rank()) {
		own, other = other, own
	}
	hasMembers(t, ic.Local(), world, own)
	hasMembers(t, ic.Merged(), world, slices.Concat(first, second))
	merged := ic.Merged().Group().RanksIn(world.Group())
	for rank := range ic.RemoteSize() {
		if merged[ic.Remote(rank)] != other[rank] {
			t.Errorf("remote rank %d is world's %d, want %d", rank, merged[ic.Remote(rank)], other[rank])
		}
	}
	failsWith(t, mpi.Send(t.Context(), ic.Merged(), own, ic.Remote(len(other)), 0), mpi.ErrInvalid)
	got := make([]int, len(other))
	mustWork(t, mpi.BcastAcross(t.Context(), ic, got, own))
	if !slices.Equal(got, other) {
		t.Errorf("got %v from across, want %v", got, other)
	}
	mustWork(t, colltest.Sweep(t.Context(), ic.Merged(), 9, 1, 1<<10))
	mustWork(t, ic.Close(t.Context()))
}

func TestNewIntercomm(t *testing.T) {
	inEachPlacement(t, 5, func(t *testing.T, c *mpi.Comm) {
		half, err := c.Split(t.Context(), c.Rank()%2, -c.Rank())
		mustWork(t, err)
		ic, err := mpi.NewIntercomm(t.Context(), half, c, 3+c.Rank()%2, 7)
		mustWork(t, err)
		joins(t, ic, c, []int{3, 1}, []int{4, 2, 0})

		_, err = mpi.NewIntercomm(t.Context(), half, c, 5, 7)
		failsWith(t, err, mpi.ErrInvalid, "remoteLeader is 5")
	}, expectMistakes)
}

func TestSpawnMisuseReachesEveryRank(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx := t.Context()
		_, err := c.Spawn(ctx, nil)
		failsWith(t, err, mpi.ErrInvalid, "programs is empty")
		_, err = c.Spawn(ctx, []mpi.Program{{Path: "true"}})
		failsWith(t, err, mpi.ErrInvalid, "programs[0].Ranks is 0")
		_, err = c.Spawn(ctx, []mpi.Program{{Path: "true", Ranks: 1}})
		failsWith(t, err, errors.ErrUnsupported)
		if parent, err := c.Parent(); parent != nil || err != nil {
			t.Errorf("a job that was not spawned has parent %v, %v", parent, err)
		}
	}, expectMistakes)
}
