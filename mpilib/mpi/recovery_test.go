package mpi_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func TestRevokeFetchesRanksOutOfAnyCall(t *testing.T) {
	inEachPlacement(t, 4, func(t *testing.T, c *mpi.Comm) {
		ctx := t.Context()
		var err error
		switch c.Rank() {
		case 0:
			c.Revoke()
			err = c.Barrier(ctx)
		case 1:
			_, err = mpi.Recv(ctx, c, []int{0}, 0, 0)
		default:
			_, err = c.Ibarrier().Wait(ctx)
		}
		failsWith(t, err, mpi.ErrRevoked)
		for _, dissenter := range []int{-1, 0, 3} {
			ok, err := c.Agree(ctx, c.Rank() != dissenter)
			if mustWork(t, err); ok != (dissenter < 0) {
				t.Errorf("with dissenter %d the ranks agreed on %v", dissenter, ok)
			}
		}
		fresh, err := c.Shrink(ctx)
		mustWork(t, err)
		hasMembers(t, fresh, c, []int{0, 1, 2, 3})
	})
}

func TestADeathFailsCollectivesAndAgreeAlike(t *testing.T) {
	for way, first := range firstCalls {
		for victim := range 3 {
			inEachPlacement(t, 5, func(t *testing.T, c *mpi.Comm) {
				ctx := t.Context()
				mustWork(t, first(ctx, c))
				if _, _ = c.Agree(ctx, true); c.Rank() == victim {
					mpitest.Kill(t)
				}
				failsWith(t, c.Barrier(ctx), mpi.ErrRankFailed)
				ok, err := c.Agree(ctx, true)
				failsWith(t, err, mpi.ErrRankFailed, fmt.Sprintf("rank %d failed", victim))
				if !ok || !slices.Equal(c.Failed(), []int{victim}) {
					t.Errorf("%s: agreed on %v with %v failed", way, ok, c.Failed())
				}
			})
		}
	}
}

func TestSurvivorsThatCloseEarlyDoNotLookDead(t *testing.T) {
	for victim := range 2 {
		inEachPlacement(t, 6, func(t *testing.T, c *mpi.Comm) {
			ctx := t.Context()
			if _, _ = c.Agree(ctx, true); c.Rank() == victim {
				mpitest.Kill(t)
			}
			_, err := c.Agree(ctx, true)
			if failsWith(t, err, mpi.ErrRankFailed); c.Rank() == 5 {
				// Rank 2 has had no need of this rank, and is by now in Close.
				if _, err := mpi.Recv(ctx, c, []int{0}, 2, 0); err == nil || !slices.Equal(c.Failed(), []int{victim}) {
					t.Errorf("%v have failed: %v", c.Failed(), err)
				}
			}
		})
	}
}

// Ranks die at seeded steps, several at once and in the middle of recovery. The
// survivors repeat a step until all agree that it worked.
func TestSurvivorsFinishAfterSeededDeaths(t *testing.T) {
	const n, steps = 7, 6
	for seed := range uint64(5) {
		r := rand.New(rand.NewPCG(seed, 10))
		diesAt := map[int]int{}
		for _, rank := range r.Perm(n)[:1+r.IntN(4)] {
			diesAt[rank] = 1 + r.IntN(2*steps-2)
		}
		survivors := ranksWhere(n, func(rank int) bool { return diesAt[rank] == 0 })
		inEachPlacement(t, n, func(t *testing.T, world *mpi.Comm) {
			ctx, c, calls := t.Context(), world, 0
			mayDie := func() {
				if calls++; calls == diesAt[world.Rank()] {
					mpitest.Kill(t)
				}
			}
			for step := 0; step <= steps; {
				mayDie()
				count, err := mpi.AllreduceValue(ctx, c, 1, mpi.Sum)
				if err == nil && count != c.Size() || err != nil && !errors.Is(err, mpi.ErrRankFailed) {
					t.Fatalf("seed %d: counted %d of %d ranks: %v", seed, count, c.Size(), err)
				}
				mayDie()
				if ok, err := c.Agree(ctx, err == nil); ok && err == nil {
					step++
					continue
				}
				mayDie()
				c, err = c.Shrink(ctx)
				mustWork(t, err)
			}
			hasMembers(t, c, world, survivors)
		})
	}
}
