package mpi_test

import (
	"errors"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

// longRun is more accesses than it takes for the next to need no lock.
const longRun = 300

func newSharedWindow(t *testing.T, c *mpi.Comm, n int) *mpi.Window[int64] {
	t.Helper()
	w, err := mpi.NewSharedWindow[int64](t.Context(), c, n)
	mustWork(t, err)
	return w
}

func TestMistakesAfterALongRunOfAccessAreRefused(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx, w, two := t.Context(), newSharedWindow(t, c, 4), mpi.Slice([]int64{1, 2})
		flushed := func(access func()) func() error {
			return func() error { access(); return w.Flush(ctx) }
		}
		const wraps = math.MaxInt/4 + 1 // to 0, in bytes
		for text, mistake := range map[string]func() error{
			"rank is 2":       flushed(func() { w.Put(two, 2, mpi.At(0)) }),
			"reaches index 4": flushed(func() { w.Get(two, 0, mpi.At(3)) }),
			"reaches past":    flushed(func() { w.Put(two, 0, mpi.At(wraps)) }),
			"index is 4":      func() error { return errorOf(w.FetchAndOp(ctx, 1, 0, 4, mpi.Sum)) },
			"index is -1":     func() error { return errorOf(w.Load(ctx, 0, -1)) },
			"rank is -1":      func() error { return errorOf(w.FetchAndOp(ctx, 1, -1, 0, mpi.Sum)) },
			"rank 0 exposes":  func() error { return errorOf(w.FetchAndOp(ctx, 1, 0, wraps, mpi.Sum)) },
		} {
			for range longRun {
				w.Get(mpi.Slice(make([]int64, 1)), 0, mpi.At(0))
			}
			refused(t, mistake(), mpi.ErrInvalid, text)
		}
		mustWork(t, w.Fence(ctx))
		if !slices.Equal(w.Local(), []int64{0, 0, 0, 0}) {
			t.Errorf("refused calls left %v", w.Local())
		}
		mustWork(t, w.Close(ctx))
	}, expectMistakes)
}

func TestGoroutinesLoseNoAccessToASharedWindow(t *testing.T) {
	const ranks, goroutines, rounds = 2, 3, 2000
	mpitest.Run(t, ranks, func(t *testing.T, c *mpi.Comm) {
		ctx, w := t.Context(), newSharedWindow(t, c, 1+ranks*goroutines)
		var group sync.WaitGroup
		for g := range goroutines {
			group.Go(func() {
				own, got := mpi.At(1+c.Rank()*goroutines+g), []int64{0}
				for round := range int64(rounds) {
					_, err := w.FetchAndOp(ctx, 1, 0, 0, mpi.Sum)
					for old, seen := int64(-1), int64(0); seen != old && err == nil; {
						old = seen
						seen, err = w.CompareAndSwap(ctx, old, old+1, 0, 0)
					}
					if round%100 == 0 {
						w.Accumulate(mpi.Slice([]int64{100}), 0, mpi.At(0), mpi.Sum)
					}
					w.Put(mpi.Slice([]int64{round}), 1, own)
					err = errors.Join(err, w.Flush(ctx))
					w.Get(mpi.Slice(got), 1, own)
					if err = errors.Join(err, w.Flush(ctx)); err != nil || got[0] != round {
						t.Errorf("round %d got %d, %v", round, got[0], err)
						return
					}
				}
			})
		}
		group.Wait()
		mustWork(t, w.Fence(ctx))
		if got, err := w.Load(ctx, 0, 0); got != 3*ranks*goroutines*rounds || err != nil {
			t.Errorf("counted %d, %v", got, err)
		}
		mustWork(t, w.Close(ctx))
	})
}

func TestClosingASharedWindowEndsTheAccessOfOtherGoroutines(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx, w := t.Context(), newSharedWindow(t, c, 1)
		running := make(chan struct{})
		var group sync.WaitGroup
		group.Go(func() {
			var err error
			for calls := 0; err == nil || calls <= longRun; calls++ {
				if calls == longRun {
					close(running)
				}
				_, err = w.FetchAndOp(ctx, 1, 0, 0, mpi.Sum)
			}
			if !errors.Is(err, mpi.ErrClosed) {
				t.Errorf("FetchAndOp gave %v", err)
			}
		})
		<-running
		mustWork(t, w.Close(ctx))
		refused(t, errorOf(w.FetchAndOp(ctx, 1, 0, 0, mpi.Sum)), mpi.ErrClosed, "window is closed")
		group.Wait()
	}, expectMistakes)
}
