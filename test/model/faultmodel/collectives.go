package faultmodel

import (
	"context"
	"maps"
	"slices"
	"syscall"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpi/object"
)

// A call prepares, without faults, what its steps share, and returns how to make one.
type call = func(*rank) func(*step) error

var calls = allCalls()

func allCalls() map[string]call {
	all := map[string]call{}
	for _, group := range []map[string]func(*step) error{plainCollectives, layoutCollectives, objectCalls, messageCalls, constructors} {
		for name, f := range group {
			all[name] = func(*rank) func(*step) error { return f }
		}
	}
	for name, c := range twoForms {
		all[name] = c.blockingForm
		all["I"+name] = c.nonblockingForm
	}
	maps.Copy(all, callsWithState)
	return all
}

// collective is a call in both its forms. buffers returns dst, src and what dst should become.
type collective struct {
	buffers     func(s *step) (dst, src, want []int64)
	blocking    func(s *step, dst, src []int64) error
	nonblocking func(s *step, dst, src []int64) mpi.Request
}

func (c collective) blockingForm(*rank) func(*step) error {
	return func(s *step) error {
		dst, src, want := c.buffers(s)
		return s.check(c.blocking(s, dst, src), dst, want)
	}
}

func (c collective) nonblockingForm(*rank) func(*step) error {
	return func(s *step) error {
		dst, src, want := c.buffers(s)
		return s.check(s.wait(s.ctx, c.nonblocking(s, dst, src)), dst, want)
	}
}

func (s *step) root() int         { return arg(s, 0, -1) }
func (s *step) op() mpi.Op[int64] { return arg[mpi.Op[int64]](s, mpi.Sum, nil) }
func (s *step) counts() []int     { return arg(s, slices.Repeat([]int{s.length}, s.ranks), nil) }

// spoilt returns src, or one element too many.
func (s *step) spoilt(src []int64) []int64 { return arg(s, src, append(slices.Clone(src), 0)) }

func (s *step) block(whole []int64, rank int) []int64 { return whole[rank*s.length:][:s.length] }

func onRoot(buffers func(*step) (dst, src, want []int64)) func(*step) (dst, src, want []int64) {
	return func(s *step) (dst, src, want []int64) {
		dst, src, want = buffers(s)
		if s.me != 0 {
			return nil, src, nil
		}
		return dst, src, want
	}
}

func broadcast(s *step) (dst, src, want []int64) { return s.own(), nil, s.data(0, s.length) }
func reduced(s *step) (dst, src, want []int64)   { return s.room(), s.own(), s.sum(s.ranks, s.length) }
func scanned(s *step) (dst, src, want []int64)   { return s.room(), s.own(), s.sum(s.me+1, s.length) }
func exscanned(s *step) (dst, src, want []int64) { return s.room(), s.own(), s.sum(s.me, s.length) }
func scattered(s *step) (dst, src, want []int64) { return s.room(), s.all(), s.own() }

func gathered(s *step) (dst, src, want []int64) {
	return make([]int64, s.ranks*s.length), s.own(), s.all()
}

func reducedInBlocks(s *step) (dst, src, want []int64) {
	n := s.ranks * s.length
	return s.room(), s.data(s.me, n), s.block(s.sum(s.ranks, n), s.me)
}

func transposed(s *step) (dst, src, want []int64) {
	n := s.ranks * s.length
	for rank := range s.ranks {
		want = append(want, s.block(s.data(rank, n), s.me)...)
	}
	return make([]int64, n), s.data(s.me, n), want
}

var twoForms = map[string]collective{
	"Bcast": {broadcast,
		func(s *step, d, _ []int64) error { return mpi.Bcast(s.ctx, s.c, d, s.root()) },
		func(s *step, d, _ []int64) mpi.Request { return mpi.Ibcast(s.c, d, s.root()) }},
	"Reduce": {onRoot(reduced),
		func(s *step, d, v []int64) error { return mpi.Reduce(s.ctx, s.c, d, v, s.op(), 0) },
		func(s *step, d, v []int64) mpi.Request { return mpi.Ireduce(s.c, d, v, s.op(), 0) }},
	"Allreduce": {reduced,
		func(s *step, d, v []int64) error { return mpi.Allreduce(s.ctx, s.c, d, s.spoilt(v), mpi.Sum) },
		func(s *step, d, v []int64) mpi.Request { return mpi.Iallreduce(s.c, d, s.spoilt(v), mpi.Sum) }},
	"Scan": {scanned,
		func(s *step, d, v []int64) error { return mpi.Scan(s.ctx, s.c, d, v, s.op()) },
		func(s *step, d, v []int64) mpi.Request { return mpi.Iscan(s.c, d, v, s.op()) }},
	"Exscan": {exscanned,
		func(s *step, d, v []int64) error { return mpi.Exscan(s.ctx, s.c, d, v, s.op()) },
		func(s *step, d, v []int64) mpi.Request { return mpi.Iexscan(s.c, d, v, s.op()) }},
	"ReduceScatter": {reducedInBlocks,
		func(s *step, d, v []int64) error { return mpi.ReduceScatter(s.ctx, s.c, d, v, s.op()) },
		func(s *step, d, v []int64) mpi.Request { return mpi.IreduceScatter(s.c, d, v, s.op()) }},
	"ReduceScatterv": {reducedInBlocks,
		func(s *step, d, v []int64) error { return mpi.ReduceScatterv(s.ctx, s.c, d, v, s.counts(), mpi.Sum) },
		func(s *step, d, v []int64) mpi.Request { return mpi.IreduceScatterv(s.c, d, v, s.counts(), mpi.Sum) }},
	"Gather": {onRoot(gathered),
		func(s *step, d, v []int64) error { return mpi.Gather(s.ctx, s.c, d, v, s.root()) },
		func(s *step, d, v []int64) mpi.Request { return mpi.Igather(s.c, d, v, s.root()) }},
	"Gatherv": {onRoot(gathered),
		func(s *step, d, v []int64) error { return mpi.Gatherv(s.ctx, s.c, d, v, s.counts(), s.root()) },
		func(s *step, d, v []int64) mpi.Request { return mpi.Igatherv(s.c, d, v, s.counts(), s.root()) }},
	"Scatter": {scattered,
		func(s *step, d, v []int64) error { return mpi.Scatter(s.ctx, s.c, d, v, s.root()) },
		func(s *step, d, v []int64) mpi.Request { return mpi.Iscatter(s.c, d, v, s.root()) }},
	"Scatterv": {scattered,
		func(s *step, d, v []int64) error { return mpi.Scatterv(s.ctx, s.c, d, v, s.counts(), s.root()) },
		func(s *step, d, v []int64) mpi.Request { return mpi.Iscatterv(s.c, d, v, s.counts(), s.root()) }},
	"Allgather": {gathered,
		func(s *step, d, v []int64) error { return mpi.Allgather(s.ctx, s.c, d, s.spoilt(v)) },
		func(s *step, d, v []int64) mpi.Request { return mpi.Iallgather(s.c, d, s.spoilt(v)) }},
	"Allgatherv": {gathered,
		func(s *step, d, v []int64) error { return mpi.Allgatherv(s.ctx, s.c, d, v, s.counts()) },
		func(s *step, d, v []int64) mpi.Request { return mpi.Iallgatherv(s.c, d, v, s.counts()) }},
	"Alltoall": {transposed,
		func(s *step, d, v []int64) error { return mpi.Alltoall(s.ctx, s.c, d, s.spoilt(v)) },
		func(s *step, d, v []int64) mpi.Request { return mpi.Ialltoall(s.c, d, s.spoilt(v)) }},
	"Alltoallv": {transposed,
		func(s *step, d, v []int64) error { return mpi.Alltoallv(s.ctx, s.c, d, v, s.counts(), s.counts()) },
		func(s *step, d, v []int64) mpi.Request { return mpi.Ialltoallv(s.c, d, v, s.counts(), s.counts()) }},
}

var plainCollectives = map[string]func(*step) error{
	"AllreduceValue": func(s *step) error {
		v, err := mpi.AllreduceValue(s.ctx, s.c, s.own()[0], s.op())
		return s.check(err, []int64{v}, s.sum(s.ranks, 1))
	},
	"Stop.Requested": func(s *step) error {
		requested, err := arg(s, new(mpi.Stop), mpi.NotifyStop(syscall.SIGKILL)).Requested(s.ctx, s.c)
		if requested {
			s.t.Errorf("rank %d, step %d: a stop was requested without a signal", s.me, s.number)
		}
		return err
	},
	"AppendAllgather": func(s *step) error {
		if arg(s, false, true) {
			_, err := mpi.AppendAllgather(s.ctx, s.c, nil, []string{"holds a pointer"})
			return err
		}
		all, err := mpi.AppendAllgather(s.ctx, s.c, nil, s.own())
		return s.check(err, all, s.all())
	},
	"BcastValue": func(s *step) error {
		v, err := mpi.BcastValue(s.ctx, s.c, s.own()[0], s.root())
		return s.check(err, []int64{v}, s.data(0, 1))
	},
	"ExscanValue": func(s *step) error {
		v, err := mpi.ExscanValue(s.ctx, s.c, s.own()[0], s.op())
		return s.check(err, []int64{v}, s.sum(s.me, 1))
	},
	"AppendGather": func(s *step) error {
		_, src, want := onRoot(gathered)(s)
		all, err := mpi.AppendGather(s.ctx, s.c, nil, src, s.root())
		return s.check(err, all, want)
	},
	"AppendAlltoall": func(s *step) error {
		_, src, want := transposed(s)
		all, _, err := mpi.AppendAlltoall(s.ctx, s.c, nil, arg(s, s.split(src), nil))
		return s.check(err, all, want)
	},
	"AppendAlltoallSparse": func(s *step) error {
		// The last rank sends nothing and the first gets nothing, so only the barrier holds them.
		src := map[int][]int64{}
		if s.right() != 0 {
			src[s.right()] = s.own()
		}
		var want []int64
		if s.me != 0 {
			want = s.data(s.left(), s.length)
		}
		all, _, err := mpi.AppendAlltoallSparse(s.ctx, s.c, nil, arg(s, src, map[int][]int64{-1: nil}))
		return s.check(err, all, want)
	},
}

// buffer returns v, or a layout that does not fit it.
func (s *step) buffer(v []int64) mpi.Buffer {
	return arg(s, mpi.Slice(v), mpi.Strided(v, len(v)+1, 1, 1))
}

func (s *step) blocks(whole []int64) (list []mpi.Buffer) {
	for block := range slices.Chunk(whole, s.length) {
		list = append(list, s.buffer(block))
	}
	return list
}

func over(buffers func(*step) (dst, src, want []int64), f func(s *step, dst, src []int64) error) func(*step) error {
	return collective{buffers: buffers, blocking: f}.blockingForm(nil)
}

var layoutCollectives = map[string]func(*step) error{
	"BcastBuffer": over(broadcast, func(s *step, d, _ []int64) error {
		return mpi.BcastBuffer(s.ctx, s.c, s.buffer(d), 0)
	}),
	"ReduceBuffer": over(onRoot(reduced), func(s *step, d, v []int64) error {
		return mpi.ReduceBuffer(s.ctx, s.c, mpi.Slice(d), s.buffer(v), mpi.Sum[int64], 0)
	}),
	"AllreduceBuffer": over(reduced, func(s *step, d, v []int64) error {
		return mpi.AllreduceBuffer(s.ctx, s.c, s.buffer(d), mpi.Slice(v), mpi.Sum[int64])
	}),
	"GatherBuffers": over(onRoot(gathered), func(s *step, d, v []int64) error {
		return mpi.GatherBuffers(s.ctx, s.c, s.blocks(d), s.buffer(v), 0)
	}),
	"ScatterBuffers": over(scattered, func(s *step, d, v []int64) error {
		return mpi.ScatterBuffers(s.ctx, s.c, s.buffer(d), s.blocks(v), 0)
	}),
	"AllgatherBuffers": over(gathered, func(s *step, d, v []int64) error {
		return mpi.AllgatherBuffers(s.ctx, s.c, s.blocks(d), mpi.Slice(v))
	}),
	"AlltoallBuffers": over(transposed, func(s *step, d, v []int64) error {
		return mpi.AlltoallBuffers(s.ctx, s.c, s.blocks(d), s.blocks(v))
	}),
}

// objects returns the wrapped communicator, or one with a bad option.
func (s *step) objects() *object.Comm { return object.New(s.c, object.Limit(arg(s, 1<<30, 0))) }

func (s *step) split(whole []int64) [][]int64 { return slices.Collect(slices.Chunk(whole, s.length)) }

var objectCalls = map[string]func(*step) error{
	"object.Bcast": func(s *step) error {
		v, err := object.Bcast(s.ctx, object.New(s.c), s.own(), s.root())
		return s.check(err, v, s.data(0, s.length))
	},
	"object.Gather": func(s *step) error {
		_, _, want := onRoot(gathered)(s)
		v, err := object.Gather(s.ctx, object.New(s.c), s.own(), s.root())
		return s.check(err, slices.Concat(v...), want)
	},
	"object.Scatter": func(s *step) error {
		v, err := object.Scatter(s.ctx, object.New(s.c), s.split(s.all()), s.root())
		return s.check(err, v, s.own())
	},
	"object.Allgather": func(s *step) error {
		v, err := object.Allgather(s.ctx, s.objects(), s.own())
		return s.check(err, slices.Concat(v...), s.all())
	},
	"object.Alltoall": func(s *step) error {
		_, src, want := transposed(s)
		v, err := object.Alltoall(s.ctx, object.New(s.c), arg(s, s.split(src), nil))
		return s.check(err, slices.Concat(v...), want)
	},
	"object.Allreduce": func(s *step) error {
		join := func(left, right []int64) []int64 { return append(left, right...) }
		v, err := object.Allreduce(s.ctx, object.New(s.c), s.own(), arg(s, join, nil))
		return s.check(err, v, s.all())
	},
	"object.Map": func(s *step) error {
		stamp := func(_ context.Context, rank int) ([]int64, error) { return s.data(rank, s.length), nil }
		_, _, want := onRoot(gathered)(s)
		v, err := object.Map(s.ctx, object.New(s.c), []int{0, 1, 2, 3}[:s.ranks], arg(s, stamp, nil), 0)
		return s.check(err, slices.Concat(v...), want)
	},
}
