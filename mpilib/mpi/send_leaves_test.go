package mpi_test

import (
	"context"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

// The sender stops its whole process straight after each call, so only what has left can arrive.
func TestSendsLeaveBeforeTheirCallsReturn(t *testing.T) {
	// A stopped process cannot flush the tail of a burst over TCP either; package tcp tests that.
	t.Run("shm", func(t *testing.T) { testSendsLeave(t, 1, 100) })
	t.Run("tcp", func(t *testing.T) { testSendsLeave(t, 2, 1) })
}

func testSendsLeave(t *testing.T, nodes, puts int) {
	t.Parallel()
	mpitest.RunProcesses(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		pid, one := []int{os.Getpid()}, []int{1}
		mustWork(t, mpi.Bcast(ctx, c, pid, 0))
		w, err := mpi.NewWindow(ctx, c, make([]int, puts))
		mustWork(t, err)
		plan, partitioned, cells := c.NewPlan(), c.NewPlan(), make([]int, 10)
		var parts *mpi.Parts
		if c.Rank() == 0 {
			parts = partitioned.SendParts(mpi.Slice(cells), len(cells), 1, 0)
		} else {
			partitioned.RecvParts(mpi.Slice(cells), len(cells), 0, 0)
		}
		for range cells {
			plan.Send(mpi.Slice(one), 1, 0)
		}
		receive := func(count int) func() {
			return func() {
				for range count {
					_, err := mpi.Recv(ctx, c, one, 0, 0)
					mustWork(t, err)
				}
			}
		}
		for _, form := range []struct {
			send    func() mpi.Request
			receive func()
		}{
			{func() mpi.Request { return mpi.Isend(c, one, 1, 0) }, receive(1)},
			{func() mpi.Request {
				mustWork(t, mpi.WaitAll(ctx, mpi.Isend(c, one, 1, 0), mpi.Isend(c, one, 1, 0), mpi.Isend(c, one, 1, 0)))
				return mpi.Request{}
			}, receive(3)},
			{plan.Start, receive(len(cells))},
			{func() mpi.Request {
				run := partitioned.Start()
				for i := range cells {
					mustWork(t, parts.MarkReady(i))
				}
				return run
			}, func() { mustWork(t, partitioned.Run(ctx)) }},
			{func() mpi.Request {
				for i := range puts {
					w.Put(mpi.Slice(one), 1, mpi.At(i))
				}
				return mpi.Request{}
			}, func() {
				for got := make([]int, puts); slices.Contains(got, 0); {
					mustWork(t, ctx.Err())
					w.Get(mpi.Slice(got), 1, mpi.At(0))
					mustWork(t, w.Flush(ctx))
				}
			}},
		} {
			if c.Rank() == 0 {
				signal(t, c, 1)
				awaitSignal(t, c, 1) // the link is made, and the last burst is over
				r := form.send()
				mustWork(t, syscall.Kill(pid[0], syscall.SIGSTOP))
				mustWork(t, mpi.WaitAll(ctx, r))
				continue
			}
			awaitSignal(t, c, 0)
			signal(t, c, 0)
			awaitStopped(t, pid[0])
			form.receive()
			mustWork(t, syscall.Kill(pid[0], syscall.SIGCONT))
		}
		mustWork(t, w.Close(ctx))
	}, mpitest.Nodes(nodes))
}
