package main

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

const (
	huge = 2 << 20 // elements that take many polls to cross

	message, scribble = 1, 2 // labels
)

// awaitFirstByte returns once a receive has begun to fill buf, which was zeroed, or has ended.
func awaitFirstByte(r mpi.Request, buf []int64) {
	for atomic.LoadInt64(&buf[0]) == 0 && !r.Ready() {
		continue
	}
}

// interrupted reports whether a call was cut short. A cancelled call revokes its communicator if the peer is slow.
func interrupted(err error) bool {
	if !errors.Is(err, context.Canceled) && !errors.Is(err, mpi.ErrRevoked) {
		check(err)
	}
	return err != nil
}

// cancel needs two ranks. Each overwrites its buffer as soon as a cancelled call has returned.
func cancel(world *mpi.Comm) {
	for _, begun := range []bool{false, true} {
		cancelReceive(world, must(world.Dup(ctx)), begun)
		cancelSend(world, must(world.Dup(ctx)), begun)
	}
}

func cancelReceive(world, c *mpi.Comm, begun bool) {
	if c.Rank() == 0 {
		interrupted(mpi.Send(ctx, c, series(message, huge), 1, 0))
		check(world.Barrier(ctx))
		return
	}
	buf, again := make([]int64, huge), make([]int64, huge)
	must(c.Probe(ctx, 0, 0))
	r := mpi.Irecv(c, buf, 0, 0)
	if begun {
		awaitFirstByte(r, buf)
	}
	r.Cancel()
	_, err := r.Wait(ctx)
	copy(again, buf)
	fill(buf, scribble)
	if interrupted(err) {
		_, err = mpi.Recv(ctx, c, again, 0, 0)
	}
	if !interrupted(err) {
		expectSeries("the message of a cancelled receive", again, message)
	}
	check(world.Barrier(ctx))
	expectSeries("a buffer after its receive was cancelled", buf, scribble)
}

func cancelSend(world, c *mpi.Comm, begun bool) {
	if c.Rank() == 0 {
		buf := series(message, huge)
		r := mpi.Isend(c, buf, 1, 0)
		must(mpi.Recv[byte](ctx, world, nil, 1, 0))
		r.Cancel()
		_, err := r.Wait(ctx)
		clear(buf[huge-1:]) // the end first, to be ahead of any transfer
		clear(buf)
		if !interrupted(err) && !begun {
			panic("a cancelled send succeeded, though nothing has received it")
		}
		check(world.Barrier(ctx))
		return
	}
	buf := make([]int64, huge)
	must(c.Probe(ctx, 0, 0))
	var r mpi.Request
	if begun {
		r = mpi.Irecv(c, buf, 0, 0)
		awaitFirstByte(r, buf)
	}
	check(mpi.Send[byte](ctx, world, nil, 0, 0))
	check(world.Barrier(ctx))
	if !begun {
		if _, found, err := c.Iprobe(0, 0); !interrupted(err) && found {
			panic("a cancelled send can still be received")
		}
	} else if _, err := r.Wait(ctx); !interrupted(err) {
		expectSeries("the message of a send that was cancelled too late", buf, message)
	}
}

// kill ends rank 1 when it is idle, sending or receiving, and returns the error of rank 0's call.
func kill(c *mpi.Comm, victim string) error {
	check(c.Barrier(ctx))
	buf := make([]int64, huge)
	if c.Rank() == 1 {
		beKilled(c, victim, buf)
	}
	var err error
	switch victim {
	case "idle":
		err = mpi.Send[byte](ctx, c, nil, 1, 0)
	case "sending":
		r := mpi.Irecv(c, buf, 1, 0)
		awaitFirstByte(r, buf)
		err = mpi.WaitAll(ctx, mpi.Isend[byte](c, nil, 1, 0), r)
	case "receiving":
		err = mpi.Send(ctx, c, series(message, huge), 1, 0)
	}
	if err == nil { // the transfer won the race
		_, err = mpi.Recv(ctx, c, buf, 1, 1)
	}
	return err
}

func beKilled(c *mpi.Comm, state string, buf []int64) {
	if state == "sending" {
		mpi.Isend(c, series(message, huge), 0, 0)
	}
	if state == "receiving" {
		awaitFirstByte(mpi.Irecv(c, buf, 0, 0), buf)
	} else {
		must(mpi.Recv[byte](ctx, c, nil, 0, 0))
	}
	check(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	select {}
}
