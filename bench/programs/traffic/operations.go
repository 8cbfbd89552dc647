package main

import (
	"context"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/test/benchproto"
)

type traffic struct {
	comm       *mpi.Comm
	rank, size int
	serial     int // counts commands, so that data left by an earlier one is wrong
	out, in    buffer
}

// An operation runs n iterations on prepared buffers, and checks what they hold afterwards.
type operation struct {
	run   func(ctx context.Context, n int) error
	check func(n int) bool
	// timed, if set, is what the last run measured, in place of its own duration.
	timed *time.Duration
	// open and close, if set, come before the first run and before the check. They are not timed.
	open, close func(ctx context.Context) error
}

var operations = map[string]func(t *traffic, bytes int) operation{
	"latency":   (*traffic).latency,
	"stream":    (*traffic).stream,
	"barrier":   (*traffic).barrier,
	"bcast":     (*traffic).bcast,
	"allgather": (*traffic).allgather,
	"alltoall":  (*traffic).alltoall,
	"allreduce": (*traffic).allreduce,
	"isend":     func(t *traffic, _ int) operation { return t.delay(1) },
	"burst":     func(t *traffic, _ int) operation { return t.delay(burstLength) },
	"block":     (*traffic).block,

	"AppendAlltoallSparse": (*traffic).appendAlltoallSparse,
	"AppendAlltoall":       (*traffic).appendAlltoall,
	"Alltoallv":            (*traffic).alltoallv,

	"face-x":             func(t *traffic, bytes int) operation { return t.face(0, bytes) },
	"face-y":             func(t *traffic, bytes int) operation { return t.face(1, bytes) },
	"face-z":             func(t *traffic, bytes int) operation { return t.face(2, bytes) },
	"uneven-alltoallv":   (*traffic).unevenAlltoallv,
	"isend-compute":      (*traffic).isendCompute,
	"iallreduce-compute": (*traffic).iallreduceCompute,
	"write-all":          (*traffic).writeAll,

	"put":              func(t *traffic, bytes int) operation { return t.put(bytes, false) },
	"get":              func(t *traffic, bytes int) operation { return t.get(bytes, false) },
	"fetch-add":        func(t *traffic, _ int) operation { return t.counter(false, (*access).fetchAdd) },
	"compare-swap":     func(t *traffic, _ int) operation { return t.counter(false, (*access).compareSwap) },
	"shared-put":       func(t *traffic, bytes int) operation { return t.put(bytes, true) },
	"shared-get":       func(t *traffic, bytes int) operation { return t.get(bytes, true) },
	"shared-fetch-add": func(t *traffic, _ int) operation { return t.counter(true, (*access).fetchAdd) },
}

func (t *traffic) seed(from, to int) int { return t.serial + 3*from + 5*to }

func (t *traffic) ownBlock(bytes int) []byte {
	out := t.out.take(bytes)
	fill(out, t.seed(t.rank, 0))
	return out
}

func (t *traffic) latency(bytes int) operation {
	out, in := t.ownBlock(bytes), t.in.take(bytes)
	return operation{
		run: func(ctx context.Context, n int) (err error) {
			for i := 0; i < n && err == nil; i++ {
				if t.rank == 0 {
					err = mpi.Send(ctx, t.comm, out, 1, 0)
				}
				if err == nil {
					_, err = mpi.Recv(ctx, t.comm, in, 1-t.rank, 0)
				}
				if err == nil && t.rank == 1 {
					err = mpi.Send(ctx, t.comm, out, 0, 0)
				}
			}
			return err
		},
		check: func(int) bool { return filled(in, t.seed(1-t.rank, 0)) },
	}
}

func (t *traffic) stream(bytes int) operation {
	requests := make([]mpi.Request, benchproto.Window(bytes))
	if t.rank == 0 {
		out := t.ownBlock(bytes)
		return operation{run: func(ctx context.Context, n int) (err error) {
			for i := 0; i < n && err == nil; i++ {
				for j := range requests {
					requests[j] = mpi.Isend(t.comm, out, 1, 0)
				}
				err = mpi.WaitAll(ctx, requests...)
				if err == nil {
					_, err = mpi.Recv(ctx, t.comm, out[:0], 1, 1)
				}
			}
			return err
		}}
	}
	in := t.in.take(bytes * len(requests))
	return operation{
		run: func(ctx context.Context, n int) (err error) {
			for i := 0; i < n && err == nil; i++ {
				for j := range requests {
					requests[j] = mpi.Irecv(t.comm, in[j*bytes:][:bytes], 0, 0)
				}
				err = mpi.WaitAll(ctx, requests...)
				if err == nil {
					err = mpi.Send(ctx, t.comm, in[:0], 0, 1)
				}
			}
			return err
		},
		check: func(int) bool { return filledBlocks(in, len(requests), func(int) int { return t.seed(0, 0) }) },
	}
}

func (t *traffic) barrier(int) operation {
	return operation{run: func(ctx context.Context, n int) (err error) {
		for i := 0; i < n && err == nil; i++ {
			err = t.comm.Barrier(ctx)
		}
		return err
	}}
}

// The root rotates, so that one rank cannot run ahead and turn the test into a stream.
func (t *traffic) bcast(bytes int) operation {
	out, in := t.ownBlock(bytes), t.in.take(bytes)
	return operation{
		run: func(ctx context.Context, n int) (err error) {
			for i := 0; i < n && err == nil; i++ {
				root, buf := i%t.size, in
				if root == t.rank {
					buf = out
				}
				err = mpi.Bcast(ctx, t.comm, buf, root)
			}
			return err
		},
		check: func(n int) bool {
			root := (n - 1) % t.size
			return t.rank == root || filled(in, t.seed(root, 0))
		},
	}
}

func (t *traffic) allgather(bytes int) operation {
	out, in := t.ownBlock(bytes), t.in.take(bytes*t.size)
	return operation{
		run: func(ctx context.Context, n int) (err error) {
			for i := 0; i < n && err == nil; i++ {
				err = mpi.Allgather(ctx, t.comm, in, out)
			}
			return err
		},
		check: func(int) bool { return filledBlocks(in, t.size, func(from int) int { return t.seed(from, 0) }) },
	}
}

func (t *traffic) alltoall(bytes int) operation {
	out, in := t.out.take(bytes*t.size), t.in.take(bytes*t.size)
	for to := range t.size {
		fill(out[to*bytes:][:bytes], t.seed(t.rank, to))
	}
	return operation{
		run: func(ctx context.Context, n int) (err error) {
			for i := 0; i < n && err == nil; i++ {
				err = mpi.Alltoall(ctx, t.comm, in, out)
			}
			return err
		},
		check: func(int) bool { return filledBlocks(in, t.size, func(from int) int { return t.seed(from, t.rank) }) },
	}
}

func (t *traffic) allreduce(bytes int) operation {
	out, in := t.out.takeFloats(bytes), t.in.takeFloats(bytes)
	for i := range out {
		out[i] = float64(t.serial + i + t.rank)
	}
	return operation{
		run: func(ctx context.Context, n int) (err error) {
			for i := 0; i < n && err == nil; i++ {
				err = mpi.Allreduce(ctx, t.comm, in, out, mpi.Sum)
			}
			return err
		},
		check: func(int) bool {
			for i, got := range in {
				if got != float64((t.serial+i)*t.size+t.size*(t.size-1)/2) {
					return false
				}
			}
			return true
		},
	}
}

// block leaves rank 1 waiting in a receive while rank 0 sleeps for n seconds.
func (t *traffic) block(bytes int) operation {
	exchange := t.latency(bytes)
	return operation{
		run: func(ctx context.Context, n int) error {
			if t.rank == 0 {
				time.Sleep(time.Duration(n) * time.Second)
			}
			return exchange.run(ctx, 1)
		},
		check: exchange.check,
	}
}

const (
	burstLength = 16
	computeTime = 5 * time.Millisecond
)

// delay times count nonblocking sends from the first call to the last arrival, while their
// sender computes. Each carries the time of day, so the ranks must share a clock.
func (t *traffic) delay(count int) operation {
	exchange, total := t.latency(8), new(time.Duration)
	stamp, requests := []int64{0}, make([]mpi.Request, count)
	send := func(ctx context.Context) error {
		began := time.Now()
		stamp[0] = began.UnixNano()
		for i := range requests {
			requests[i] = mpi.Isend(t.comm, stamp, 1, 1)
		}
		for time.Since(began) < computeTime {
			continue
		}
		return mpi.WaitAll(ctx, requests...)
	}
	receive := func(ctx context.Context) (err error) {
		for i := 0; i < count && err == nil; i++ {
			_, err = mpi.Recv(ctx, t.comm, stamp, 0, 1)
		}
		*total += time.Since(time.Unix(0, stamp[0]))
		return err
	}
	step := send
	if t.rank == 1 {
		step = receive
	}
	return operation{
		run: func(ctx context.Context, n int) (err error) {
			*total = 0
			for i := 0; i < n && err == nil; i++ {
				err = exchange.run(ctx, 100) // an ordinary phase of communication comes first
				if err == nil {
					err = step(ctx)
				}
			}
			return err
		},
		check: exchange.check,
		timed: total,
	}
}
