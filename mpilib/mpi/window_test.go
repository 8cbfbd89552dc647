package mpi_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func newIntWindow(t *testing.T, c *mpi.Comm, n int) *mpi.Window[int] {
	t.Helper()
	w, err := mpi.NewWindow(t.Context(), c, make([]int, n))
	mustWork(t, err)
	return w
}

func TestWindowMistakesNameTheArgument(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx, other := t.Context(), 1-c.Rank()
		refused(t, errorOf(mpi.NewWindow(ctx, c, []string{""})), mpi.ErrInvalid, "string")
		refused(t, errorOf(mpi.NewSharedWindow[int](ctx, c, -c.Rank())), mpi.ErrInvalid, "n is -1")
		refused(t, errorOf(mpi.NewSharedWindow[int](ctx, c, 1)), mpi.ErrInvalid, "SplitNode")
		if c.Rank() == 0 {
			refused(t, errorOf(mpi.NewWindow(ctx, c, []int32{0})), mpi.ErrMismatch, "the element type")
		} else {
			refused(t, errorOf(mpi.NewWindow(ctx, c, []float32{0})), mpi.ErrMismatch, "the element type")
		}

		w, two := newIntWindow(t, c, 4), mpi.Slice([]int{1, 2})
		for text, mistake := range map[string]func(){
			"rank is 2":             func() { w.Put(two, 2, mpi.At(0)) },
			"reaches index 4":       func() { w.Get(two, other, mpi.At(3)) },
			"index is -1":           func() { w.Put(two, other, mpi.At(-1)) },
			"region at has 3":       func() { w.Put(two, other, mpi.Blocks([]int{0}, []int{3})) },
			"blocks that overlap":   func() { w.Put(two, other, mpi.Blocks([]int{1, 1}, nil)) },
			"op is nil":             func() { w.Accumulate(two, other, mpi.At(0), nil) },
			"op is the program's":   func() { w.Accumulate(two, other, mpi.At(0), mpi.NewOp(func(_, _ []int) {})) },
			"dst has 1 elements":    func() { w.GetAccumulate(mpi.Slice([]int{0}), two, other, mpi.At(0), mpi.Sum) },
			"Window.Put: Box: size": func() { w.Put(two, other, mpi.Box([]int{4}, []int{3}, []int{2})) },
		} {
			mistake()
			refused(t, w.Flush(ctx), mpi.ErrInvalid, text)
		}
		w.Put(mpi.Slice([]float32{1}), other, mpi.At(0))
		refused(t, w.Flush(ctx), mpi.ErrType, "src holds float32")
		refused(t, errorOf(w.Load(ctx, other, 4)), mpi.ErrInvalid, "index is 4")
		refused(t, errorOf(w.FetchAndOp(ctx, 1, mpi.NoRank, 0, mpi.Sum)), mpi.ErrInvalid, "rank is")
		refused(t, errorOf(w.Shared(other)), mpi.ErrInvalid, "NewSharedWindow")
		refused(t, w.Unlock(ctx, other), mpi.ErrInvalid, "does not hold")

		// One rank's mistake fails every rank's fence, and is then forgotten.
		w.Put(two, onRank(c, 1, 7, mpi.NoRank), mpi.At(0))
		refused(t, w.Fence(ctx), mpi.ErrInvalid, "rank is 7")
		mustWork(t, w.Fence(ctx))
		if !slices.Equal(w.Local(), []int{0, 0, 0, 0}) {
			t.Errorf("refused calls left %v", w.Local())
		}

		mustWork(t, w.LockShared(ctx, 0))
		refused(t, w.Lock(ctx, 0), mpi.ErrInvalid, "already holds")
		refused(t, w.Close(ctx), mpi.ErrInvalid, "lock of rank 0 is still held")
		w.Put(two, other, mpi.At(0))
		refused(t, w.Flush(ctx), mpi.ErrClosed, "window is closed")
		refused(t, w.Close(ctx), mpi.ErrClosed, "window is closed")
	}, mpitest.Nodes(2), expectMistakes)
}

// The target never calls the library until the origin has finished.
func TestPassiveTargetWhileItComputes(t *testing.T) {
	for _, nodes := range []int{1, 2} {
		var finished atomic.Bool
		mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
			ctx, w := t.Context(), newIntWindow(t, c, 1)
			if c.Rank() == 0 {
				defer finished.Store(true)
				mustWork(t, w.Lock(ctx, 1))
				w.Put(mpi.Slice([]int{7}), 1, mpi.At(0))
				mustWork(t, w.Unlock(ctx, 1))
				if old, err := w.FetchAndOp(ctx, 1, 1, 0, mpi.Sum); old != 7 || err != nil {
					t.Errorf("fetched %d, %v", old, err)
				}
				finished.Store(true)
			}
			for deadline := time.Now().Add(time.Minute); !finished.Load(); {
				if time.Now().After(deadline) {
					t.Fatal("no progress while the target computed")
				}
			}
			mustWork(t, w.Close(ctx))
		}, mpitest.Nodes(nodes))
	}
}

func TestWindowFromManyGoroutines(t *testing.T) {
	const goroutines, rounds = 4, 25
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		ctx, w := t.Context(), newIntWindow(t, c, 1)
		var group sync.WaitGroup
		for range goroutines {
			group.Go(func() {
				for round := range rounds * 3 {
					w.Accumulate(mpi.Slice([]int{1}), round%3, mpi.At(0), mpi.Sum)
					if err := w.Flush(ctx); err != nil {
						t.Error(err)
					}
				}
			})
		}
		group.Wait()
		mustWork(t, w.Fence(ctx))
		if got := w.Local()[0]; got != 3*goroutines*rounds {
			t.Errorf("counted %d", got)
		}
		mustWork(t, w.Close(ctx))
	}, mpitest.Nodes(2))
}

func TestAbandonedLockRequestLosesNothing(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx, w := t.Context(), newIntWindow(t, c, 1)
		if c.Rank() == 0 {
			mustWork(t, w.Lock(ctx, 0))
		}
		mustWork(t, c.Barrier(ctx))
		if c.Rank() == 1 {
			for range 2 { // the first attempt's leftovers must not grant the second
				impatient, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
				refused(t, w.LockShared(impatient, 0), context.DeadlineExceeded, "Window.LockShared")
				cancel()
			}
		}
		mustWork(t, c.Barrier(ctx))
		if c.Rank() == 1 {
			mustWork(t, w.Lock(ctx, 0))
		}
		mustWork(t, w.Unlock(ctx, 0))
		mustWork(t, w.Close(ctx))
	})
}

func TestDeadRankFailsOnlyWhatNeedsIt(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		ctx, w := t.Context(), newIntWindow(t, c, 1<<17)
		if c.Rank() == 2 {
			mustWork(t, w.Lock(ctx, 0))
			for from := range 2 {
				mustWork(t, errorOf(mpi.Recv[byte](ctx, c, nil, from, 0)))
			}
			mpitest.Kill(t)
		}
		mustWork(t, mpi.Send[byte](ctx, c, nil, 2, 0))
		refused(t, errorOf(c.Probe(ctx, 2, 0)), mpi.ErrRankFailed, "")

		refused(t, w.Lock(ctx, 0), mpi.ErrRankFailed, "rank 2")
		w.Put(mpi.Slice(make([]int, 1<<17)), 2, mpi.At(0))
		refused(t, w.Flush(ctx), mpi.ErrRankFailed, "rank 2")
		mustWork(t, errorOf(w.FetchAndOp(ctx, 1, 1-c.Rank(), 0, mpi.Sum)))
		mustWork(t, errorOf(mpi.SendRecv[byte](ctx, c, nil, 1-c.Rank(), 0, nil, 1-c.Rank(), 0)))
		if err := w.Close(ctx); !errors.Is(err, mpi.ErrRankFailed) && !errors.Is(err, mpi.ErrRevoked) {
			t.Errorf("Close gave %v", err)
		}
	})
}

func TestWindowOfLargeElements(t *testing.T) {
	type page [10_000]byte
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx, other := t.Context(), 1-c.Rank()
		w, err := mpi.NewWindow(ctx, c, make([]page, 2))
		mustWork(t, err)
		w.Put(mpi.Slice([]page{{0: 1, 9999: 2}}), other, mpi.At(1))
		mustWork(t, w.Fence(ctx))
		if !slices.Equal(w.Local(), []page{{}, {0: 1, 9999: 2}}) {
			t.Error("the page did not arrive whole")
		}
		refused(t, errorOf(w.Load(ctx, other, 0)), mpi.ErrInvalid, "at most 2048")
		mustWork(t, w.Close(ctx))
	}, expectMistakes)
}

func TestUnflushedAccessDoesNotPileUp(t *testing.T) {
	const started = 20_000
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx, w, one := t.Context(), newIntWindow(t, c, 1), mpi.Slice([]int{1})
		w.Put(one, 2, mpi.At(0))
		for range started {
			w.Accumulate(one, 1-c.Rank(), mpi.At(0), mpi.Sum)
		}
		mustWork(t, c.Barrier(ctx))
		if applied, err := w.Load(ctx, c.Rank(), 0); err != nil || started-applied >= 1<<14 {
			t.Errorf("%d of %d were applied (%v)", applied, started, err)
		}
		refused(t, w.Close(ctx), mpi.ErrInvalid, "rank is 2")
	}, expectMistakes)
}

func TestAccumulateLocations(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		w, err := mpi.NewWindow(t.Context(), c, make([]mpi.Loc[float32], 1))
		mustWork(t, err)
		own := mpi.Loc[float32]{Value: float32(min(c.Rank(), 1)), Index: c.Rank()}
		w.Accumulate(mpi.Slice([]mpi.Loc[float32]{own}), 2, mpi.At(0), mpi.MaxLoc)
		mustWork(t, w.Fence(t.Context()))
		if best, err := w.Load(t.Context(), 2, 0); err != nil || best != (mpi.Loc[float32]{Value: 1, Index: 1}) {
			t.Errorf("got %v, %v", best, err)
		}
		mustWork(t, w.Close(t.Context()))
	})
}

func TestCancelledFlushLosesNoAccess(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		ones := slices.Repeat([]int{1}, 1<<18)
		local := make([]int, len(ones))
		w, err := mpi.NewWindow(t.Context(), c, local)
		mustWork(t, err)
		w.Accumulate(mpi.Slice(ones), 1-c.Rank(), mpi.At(0), mpi.Sum)
		flush := w.Iflush()
		flush.Cancel()
		if _, err := flush.Wait(t.Context()); err != nil { // completion may win
			refused(t, err, context.Canceled, "Window.Iflush")
		}
		mustWork(t, w.Close(t.Context()))
		if !slices.Equal(local, ones) {
			t.Error("part of the access was lost")
		}
	}, mpitest.Nodes(2))
}

// Sooner or later the cancellation falls while an answer is awaited.
func TestCancelledAtomicRevokesTheWindow(t *testing.T) {
	for _, nodes := range []int{1, 2} {
		mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
			ctx, w := t.Context(), newIntWindow(t, c, 1)
			for c.Rank() == 0 && w.Flush(ctx) == nil {
				brief, cancel := context.WithCancel(ctx)
				go cancel()
				if _, err := w.FetchAndOp(brief, 1, 1, 0, mpi.Sum); err != nil {
					refused(t, err, context.Canceled, "Window.FetchAndOp")
				}
				cancel()
			}
			refused(t, w.Close(ctx), mpi.ErrRevoked, "Window.Close")
			mustWork(t, c.Barrier(ctx))
		}, mpitest.Nodes(nodes))
	}
}

// The first access after a flush has no receive for its answer until another call needs one.
func TestEachShortAccessGetsItsOwnAnswer(t *testing.T) {
	const goroutines, rounds = 3, 100
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		ctx, w := t.Context(), newIntWindow(t, c, 2*goroutines)
		next := (c.Rank() + 1) % c.Size()
		var group sync.WaitGroup
		for g := range goroutines {
			group.Go(func() {
				plain, counter := mpi.At(2*g), 2*g+1
				for round := range rounds {
					value, got := []int{-round}, []int{1}
					w.Put(mpi.Slice(value), next, plain)
					flushErr := w.Flush(ctx)
					w.Get(mpi.Slice(got), next, plain)
					count, err := w.FetchAndOp(ctx, 1, next, counter, mpi.Sum)
					_, lateErr := w.Iflush().Wait(ctx)
					if err := errors.Join(flushErr, err, lateErr); err != nil || got[0] != -round || count != round {
						t.Errorf("round %d got %d and counted %d: %v", round, got[0], count, err)
						return
					}
				}
			})
		}
		group.Wait()
		mustWork(t, w.Close(ctx))
	})
}

func TestPlainAccessToMappedMemory(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		ctx, got := t.Context(), make([]int, 2)
		w, err := mpi.NewSharedWindow[int](ctx, c, 4)
		mustWork(t, err)
		copy(w.Local(), []int{1, 2, 3, 4})
		w.Put(mpi.Slice(w.Local()[:3]), 0, mpi.At(1))
		allocations := testing.AllocsPerRun(1000, func() { w.Get(mpi.Slice(got), 0, mpi.At(2)) })
		mustWork(t, w.Flush(ctx))
		if !slices.Equal(got, []int{2, 3}) || allocations > 0 {
			t.Errorf("got %v with %v allocations, want [2 3] with none", got, allocations)
		}
		for _, index := range []int{3, 4, 5, math.MaxInt/4 + 1} {
			w.Put(mpi.Slice(got), 0, mpi.At(index))
			refused(t, w.Flush(ctx), mpi.ErrInvalid, "the region at reaches")
		}
		if !slices.Equal(w.Local(), []int{1, 1, 2, 3}) {
			t.Errorf("the window holds %v, want [1 1 2 3]", w.Local())
		}
		mustWork(t, w.Close(ctx))
	}, expectMistakes)
}

func TestAtomicCallsOnASharedWindowAllocateNothing(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		ctx, count := t.Context(), 0
		w, err := mpi.NewSharedWindow[int](ctx, c, 2)
		mustWork(t, err)
		allocations := testing.AllocsPerRun(1000, func() {
			added, _ := w.FetchAndOp(ctx, 1, 0, 1, mpi.Sum)
			swapped, _ := w.CompareAndSwap(ctx, count+1, count+2, 0, 1)
			loaded, _ := w.Load(ctx, 0, 1)
			if added != count || swapped != count+1 || loaded != count+2 {
				t.Errorf("from %d the calls gave %d, %d and %d", count, added, swapped, loaded)
			}
			count += 2
		})
		if allocations > 0 || w.Local()[0] != 0 {
			t.Errorf("%v allocations, and the window holds %v", allocations, w.Local())
		}
		mustWork(t, w.Close(ctx))
	})
}

func TestShortAndLongUpdatesOfASharedWindowLoseNothing(t *testing.T) {
	const ranks, rounds, length = 4, 500, 3000
	mpitest.Run(t, ranks, func(t *testing.T, c *mpi.Comm) {
		ctx, ones := t.Context(), mpi.Slice(slices.Repeat([]int{1}, length))
		w, err := mpi.NewSharedWindow[int](ctx, c, length)
		mustWork(t, err)
		for range rounds {
			w.Accumulate(ones, 0, mpi.At(0), mpi.Sum)
			mustWork(t, errorOf(w.FetchAndOp(ctx, 1, 0, length-1, mpi.Sum)))
		}
		mustWork(t, w.Fence(ctx))
		want := slices.Repeat([]int{ranks * rounds}, length)
		want[length-1] *= 2
		if c.Rank() == 0 && !slices.Equal(w.Local(), want) {
			t.Errorf("the counts run from %d to %d", slices.Min(w.Local()), slices.Max(w.Local()))
		}
		mustWork(t, w.Close(ctx))
	})
}
