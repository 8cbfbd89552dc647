package mpi_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/colltest"
	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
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
	if mustWork(t, mpi.BcastAcross(t.Context(), ic, got, own)); !slices.Equal(got, other) {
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
	})
}

func TestEachAcceptTakesOneConnect(t *testing.T) {
	path := filepath.Join(t.TempDir(), "port")
	onNodes(t, 6, "blocks", func(t *testing.T, c *mpi.Comm) {
		ctx := t.Context()
		pair, err := c.Split(ctx, c.Rank()/2, 0)
		mustWork(t, err)
		if first := c.Rank() / 2 * 2; first > 0 {
			ic, err := pair.Connect(ctx, path)
			mustWork(t, err)
			joins(t, ic, c, []int{0, 1}, []int{first, first + 1})
			return
		}
		for range 2 {
			ic, err := pair.Accept(ctx, path)
			mustWork(t, err)
			joins(t, ic, c, []int{0, 1}, ic.Merged().Group().RanksIn(c.Group())[2:])
		}
	})
}

func TestPortMisuseReachesEveryRank(t *testing.T) {
	dir := t.TempDir()
	other, stale := filepath.Join(dir, "other"), filepath.Join(dir, "stale")
	mustWork(t, os.WriteFile(other, []byte("results"), 0o600))
	mustWork(t, os.WriteFile(stale, []byte("gompi-port 1 1//127.0.0.1 "+strings.Repeat("00", 32)+"\n"), 0o600))
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx := t.Context()
		_, err := c.Accept(ctx, other)
		failsWith(t, err, mpi.ErrInvalid, "already exists")
		_, err = c.Connect(ctx, other)
		failsWith(t, err, mpi.ErrInvalid, "not a file that Accept wrote")
		_, err = c.Connect(ctx, "")
		failsWith(t, err, mpi.ErrInvalid, "path is empty")
		_, err = c.Connect(ctx, stale)
		failsWith(t, err, mpi.ErrRankFailed, "cannot reach the group")
		if c.Rank() == 0 {
			ctx = newLateContext(ctx)
		}
		_, err = c.Accept(ctx, filepath.Join(dir, "cancelled"))
		failsWith(t, err, mpi.ErrRevoked)
	})
	if left, _ := os.ReadDir(dir); len(left) != 2 {
		t.Errorf("the directory holds %v", left)
	}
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
	})
}
