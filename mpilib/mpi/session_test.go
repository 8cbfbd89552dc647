package mpi_test

import (
	"context"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func TestWaitingOnAFinishedRankFails(t *testing.T) {
	t.Parallel()
	overEachTransport(t, 4, func(t *testing.T, c *mpi.Comm) {
		ctx, buf := t.Context(), []int{0}
		const finished = "rank 3 on n"
		switch c.Rank() {
		case 0: // has never had a link to it
			_, err := mpi.Recv(ctx, c, buf, 3, 0)
			wantError(t, err, mpi.ErrRankFailed, finished)
		case 1:
			wantError(t, mpi.SendSync(ctx, c, buf, 3, 0), mpi.ErrRankFailed, "has already finished")
			mustWork(t, mpi.Send(ctx, c, buf, 3, 0)) // it does not wait
		case 2:
			spare := mpi.Irecv(c, buf, 3, 2)
			_, err := c.Probe(ctx, 3, 0)
			wantError(t, err, mpi.ErrRankFailed, finished)
			spare.Cancel()
			wantError(t, mpi.WaitAll(ctx, spare), context.Canceled, "Irecv")
			_, err = mpi.Recv(ctx, c, buf, 3, 1)
			if err != nil || buf[0] != 6 {
				t.Errorf("what it sent before it finished: %v, %v", buf, err)
			}
		case 3:
			mustWork(t, mpi.Send(ctx, c, []int{6}, 2, 1))
		}
	}, mpitest.ExpectErrors(mpi.ErrRankFailed), mpitest.AllowUnreceived())
}

func TestWaitingOnAnySourceFailsOnceAllHaveFinished(t *testing.T) {
	t.Parallel()
	mpitest.Run(t, 4, func(t *testing.T, c *mpi.Comm) {
		if c.Rank() == 1 {
			_, err := mpi.Recv(t.Context(), c, []int{0}, mpi.AnySource, 0)
			wantError(t, err, mpi.ErrRankFailed, "every other rank has already finished")
		}
	}, mpitest.Nodes(2), mpitest.ExpectErrors(mpi.ErrRankFailed))
}

func TestADeadRankFailsOnlyWhatNeedsIt(t *testing.T) {
	overEachTransport(t, 3, func(t *testing.T, c *mpi.Comm) {
		ctx, buf := t.Context(), make([]byte, 1<<20)
		switch c.Rank() {
		case 0:
			wantError(t, mpi.Send(ctx, c, buf, 2, 0), mpi.ErrRankFailed, "rank 2 on n")
			signal(t, c, 1)
		case 1:
			_, err := mpi.Recv(ctx, c, buf, mpi.AnySource, 0)
			wantError(t, err, mpi.ErrRankFailed, "Recv (peer 2, tag 0)")
			awaitSignal(t, c, mpi.AnySource) // a death is reported to wildcards once
			wantError(t, mpi.Send(ctx, c, buf[:1], 2, 0), mpi.ErrRankFailed, "has failed")
		case 2:
			_, err := c.Probe(ctx, 0, 0)
			mustWork(t, err)
			mpitest.Kill(t)
		}
	})
}

func TestClosingEndsPendingAndLaterCalls(t *testing.T) {
	ctx := t.Context()
	s, err := mpi.Init(ctx)
	mustWork(t, err)
	c := s.World()
	if c.Rank() != 0 || c.Size() != 1 {
		t.Fatalf("alone, this is rank %d of %d", c.Rank(), c.Size())
	}
	receive, send := mpi.Irecv(c, []int{0}, 0, 0), mpi.Isend(c, make([]int, 1<<20), 0, 1)
	mustWork(t, s.Close(ctx))
	for _, err := range []error{mpi.WaitAll(ctx, receive), mpi.WaitAll(ctx, send), mpi.Send(ctx, c, []int{0}, 0, 0), s.Close(ctx)} {
		wantError(t, err, mpi.ErrClosed, "closed")
	}
}

func TestAJobLeavesNoGoroutineOrDescriptor(t *testing.T) {
	job := func() {
		mpitest.Run(t, 4, func(t *testing.T, c *mpi.Comm) {
			for other := range c.Size() {
				signal(t, c, other)
			}
			for other := range c.Size() {
				awaitSignal(t, c, other)
			}
			mustWork(t, mpi.WaitAll(t.Context(), c.Ibarrier()))
		}, mpitest.Nodes(2))
	}
	descriptors := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		mustWork(t, err)
		return len(entries)
	}
	job() // the runtime's poller opens descriptors for good
	before := descriptors()
	job()
	stacks := make([]byte, 1<<20)
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(time.Millisecond) {
		all := string(stacks[:runtime.Stack(stacks, true)])
		if !strings.Contains(all, "gompi/mpilib/internal/") && descriptors() <= before {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%d descriptors, after %d before; goroutines:\n%s", descriptors(), before, all)
		}
	}
}
