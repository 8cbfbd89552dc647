package mpi_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func soonOver(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func TestWaitConsumesOnlyOnCompletion(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		ctx, buf := t.Context(), []int{0}
		mustWork(t, mpi.WaitAll(ctx, mpi.Request{}, mpi.Request{}))
		r, finished := mpi.Irecv(c, buf, 0, 0), mpi.Isend(c, buf, mpi.NoRank, 0)
		_, err := r.Wait(soonOver(t))
		wantError(t, err, context.DeadlineExceeded, "Wait (peer 0, tag 0)")
		wantError(t, mpi.WaitAll(soonOver(t), finished, r), context.DeadlineExceeded, "WaitAll")

		mustWork(t, mpi.Send(ctx, c, []int{9}, 0, 0))
		statuses := make([]mpi.Status, 2)
		mustWork(t, mpi.WaitStatuses(ctx, []mpi.Request{finished, r}, statuses))
		if buf[0] != 9 || statuses[1].Count != 1 {
			t.Errorf("got %v with %+v", buf, statuses[1])
		}
		successor := mpi.Irecv(c, buf, 0, 1) // takes over r's slot
		r.Cancel()
		_, err = r.Wait(ctx)
		wantError(t, err, mpi.ErrInvalid, "already been waited for")
		if successor.Ready() {
			t.Error("cancelling a spent request hit another")
		}
	}, expectMistakes)
}

func TestWaitAnyAndWaitSomeReportEachRequestOnce(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx := t.Context()
		if c.Rank() == 0 {
			mustWork(t, mpi.Send(ctx, c, []int{1}, 1, 2))
			awaitSignal(t, c, 1)
			mustWork(t, mpi.Send(ctx, c, []int{1, 2}, 1, 3))
			mustWork(t, mpi.Send(ctx, c, []int{1}, 1, 0))
			signal(t, c, 1)
			return
		}
		rs := make([]mpi.Request, 4)
		for _, tag := range []int{0, 2, 3} {
			rs[tag] = mpi.Irecv(c, []int{0}, 0, tag)
		}
		if i, st, err := mpi.WaitAny(ctx, rs); i != 2 || st.Tag != 2 || err != nil || rs[2] != (mpi.Request{}) {
			t.Fatalf("WaitAny: %d, %+v, %v", i, st, err)
		}
		if i, _, err := mpi.WaitAny(soonOver(t), rs); i != -1 || !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("WaitAny with nothing to come: %d, %v", i, err)
		}
		signal(t, c, 0)
		awaitSignal(t, c, 0)
		indices, statuses := make([]int, 4), make([]mpi.Status, 4)
		n, err := mpi.WaitSome(ctx, rs, indices, statuses)
		wantError(t, err, mpi.ErrTruncated, "Irecv (peer 0, tag 3)")
		if !slices.Equal(indices[:n], []int{0, 3}) || statuses[1].Tag != 3 {
			t.Fatalf("WaitSome: %v, %+v", indices[:n], statuses)
		}
		if i, _, err := mpi.WaitAny(ctx, rs); i != -1 || err != nil {
			t.Fatalf("WaitAny with none left: %d, %v", i, err)
		}
	}, expectMistakes)
}

func TestCancellingWhatIsUnmatchedLosesNothing(t *testing.T) {
	overEachTransport(t, 2, func(t *testing.T, c *mpi.Comm) {
		over, cancel := context.WithCancel(t.Context())
		cancel()
		if c.Rank() == 0 {
			wantError(t, mpi.Send(over, c, []int{1}, 1, 0), context.Canceled, "Send")
			awaitSignal(t, c, 1)
			mustWork(t, mpi.Send(t.Context(), c, []int{2}, 1, 0))
			return
		}
		buf := []int{0}
		_, err := mpi.Recv(soonOver(t), c, buf, 0, 0)
		wantError(t, err, context.DeadlineExceeded, "Recv")
		_, err = c.Claim(soonOver(t), mpi.AnySource, 0)
		wantError(t, err, context.DeadlineExceeded, "Claim")
		r := mpi.Irecv(c, buf, 0, 0)
		go r.Cancel()
		wantError(t, mpi.WaitAll(t.Context(), r), context.Canceled, "Irecv")

		signal(t, c, 0)
		_, err = c.Probe(t.Context(), 0, 0)
		mustWork(t, err)
		_, err = mpi.Recv(over, c, buf, 0, 0)
		wantError(t, err, context.Canceled, "Recv")
		r = mpi.Irecv(c, buf, 0, 0)
		r.Cancel() // completion has won
		mustWork(t, mpi.WaitAll(t.Context(), r))
		if buf[0] != 2 {
			t.Errorf("got %d, want the one message that was sent", buf[0])
		}
	})
}

func TestCancellingAnUnmatchedLongSendTakesItBack(t *testing.T) {
	overEachTransport(t, 2, func(t *testing.T, world *mpi.Comm) {
		c, err := world.Dup(t.Context())
		mustWork(t, err)
		switch c.Rank() {
		case 0:
			ctx, cancel := context.WithCancel(t.Context())
			go func() {
				_, _ = world.Probe(ctx, 1, signalTag)
				cancel()
			}()
			buf := make([]byte, 1<<20)
			err = mpi.Send(ctx, c, buf, 1, 0)
			wantError(t, err, context.Canceled, "Send (peer 1, tag 0): context canceled")
			clear(buf) // the race detector sees it if the library still reads
			mustWork(t, mpi.Send(t.Context(), c, []byte{7}, 1, 0))
			signal(t, world, 1)
			awaitSignal(t, world, 1)
		case 1:
			_, err = c.Probe(t.Context(), 0, 0)
			mustWork(t, err)
			signal(t, world, 0)
			awaitSignal(t, world, 0)
			got := []byte{0}
			_, err = mpi.Recv(t.Context(), c, got, 0, 0)
			if err != nil || got[0] != 7 {
				t.Errorf("the next message gave %v, %v", got, err)
			}
		}
		mustWork(t, c.Barrier(t.Context()))
	})
}

// Whatever moment the cancellation hits, both calls return, and neither side's
// buffer is touched afterwards.
func TestCancellationAtAnyMomentEndsBothSides(t *testing.T) {
	overEachTransport(t, 2, func(t *testing.T, world *mpi.Comm) {
		want := seededBytes(1, 4<<20)
		buf := make([]byte, len(want))
		for i := range 16 {
			c, err := world.Dup(t.Context())
			mustWork(t, err)
			ctx, cancel := context.WithCancel(t.Context())
			var r mpi.Request
			if c.Rank() == 0 {
				copy(buf, want)
				r = mpi.Isend(c, buf, 1, 0)
				awaitSignal(t, world, 1) // an offer that has not left would simply be withdrawn
			} else {
				_, err = c.Probe(ctx, 0, 0)
				signal(t, world, 0)
				r = mpi.Irecv(c, buf, 0, 0)
			}
			if i%2 == c.Rank() && err == nil {
				for spin := 0; spin < i*i && !r.Ready(); spin++ {
					continue
				}
				r.Cancel()
			}
			_, err = r.Wait(ctx)
			cancel()
			if err == nil && !slices.Equal(buf, want) {
				t.Fatal("a transfer that succeeded changed the bytes")
			}
			if c.Rank() == 1 && errors.Is(err, context.Canceled) { // the sender was slow, so it was put back
				_, err = mpi.Recv(t.Context(), c, buf, 0, 0)
			}
			if c.Rank() == 0 && errors.Is(err, context.Canceled) && !errors.Is(err, mpi.ErrRevoked) {
				err = mpi.Send(t.Context(), c, buf, 1, 0) // the receiver was slow, so it was taken back
			}
			if senderCancels := i%2 == 0; err != nil && (!senderCancels || !errors.Is(err, mpi.ErrRevoked)) {
				t.Fatal(err)
			}
			clear(buf)
		}
	})
}

func TestPlanRepeatsAStridedExchange(t *testing.T) {
	const w, h = 7, 9000
	overEachTransport(t, 3, func(t *testing.T, c *mpi.Comm) {
		grid, column := make([]int, w*h), make([]int, h)
		left, right := (c.Rank()+2)%3, (c.Rank()+1)%3
		plan := c.NewPlan()
		plan.Send(mpi.Strided(grid[1:], h, 1, w), left, 0)
		plan.Recv(mpi.Strided(grid[w-1:], h, 1, w), right, 0)
		plan.Send(mpi.Strided(grid[1:], h, 1, w), right, 1)
		plan.Recv(mpi.Slice(column), left, 1)
		for run := range 3 {
			for y := range h {
				grid[y*w+1] = y*100 + c.Rank()*10 + run
			}
			mustWork(t, plan.Run(t.Context()))
			for y := range h {
				if grid[y*w+w-1] != y*100+right*10+run || column[y] != y*100+left*10+run || grid[y*w] != 0 {
					t.Fatalf("run %d: row %d is %v, and the column has %d", run, y, grid[y*w:][:w], column[y])
				}
			}
		}
		mustWork(t, plan.Close())
		wantError(t, plan.Run(t.Context()), mpi.ErrClosed, "plan is closed")
	})
}

func TestPlanRunsOnceAtATime(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		ctx, buf, plan := t.Context(), []int{0}, c.NewPlan()
		mustWork(t, plan.Run(ctx))
		plan.Recv(mpi.Slice(buf), 0, 0)
		wantError(t, plan.Run(endingAtOnce()), context.Canceled, "Plan.Run (peer 0, tag 0)")
		r := plan.Start()
		wantError(t, plan.Run(ctx), mpi.ErrInvalid, "still running")
		wantError(t, plan.Close(), mpi.ErrInvalid, "still running")
		mustWork(t, mpi.Send(ctx, c, []int{3}, 0, 0))
		mustWork(t, mpi.WaitAll(ctx, r))
		if buf[0] != 3 {
			t.Errorf("got %d", buf[0])
		}
	}, expectMistakes)
}

func TestRetryingAPlanOfAddedCallsLosesAndRepeatsNothing(t *testing.T) {
	overEachTransport(t, 2, func(t *testing.T, c *mpi.Comm) {
		v, p := []int{0}, c.NewPlan()
		p.Add(func() mpi.Request { return onRank(c, 0, mpi.Isend[int], mpi.Irecv[int])(c, v, 1-c.Rank(), 0) })
		for want := 1; want <= 3; want++ {
			v[0] = onRank(c, 0, want, 0)
			if p.Run(doneOn(t, c, want%2)) != nil {
				mustWork(t, p.Run(t.Context()))
			}
			if v[0] != want {
				t.Errorf("got %d, want %d", v[0], want)
			}
		}
	})
}
