package core

import (
	"context"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// Collective runs a blocking collective.
func (c *Comm) Collective(ctx context.Context, call *coll.Call) error {
	if c.profile != nil {
		defer c.profile.Begin(call.Kind.String(), call.Size()).End()
	}
	return c.sequence.Do(ctx, call)
}

// StartCollective starts a nonblocking collective. It keeps a copy of call.
func (c *Comm) StartCollective(call *coll.Call) Request {
	run := func(r *coll.Runner, t *coll.Task) { r.Step(&t.Call) }
	return c.start(&coll.Task{Run: run, Call: *call}, call.Size())
}

// start gives a task to the worker. A profile counts it as a call of that many bytes.
func (c *Comm) start(t *coll.Task, bytes int) Request {
	if c.profile != nil {
		defer c.profile.Begin(t.Kind.Nonblocking(), bytes).End()
	}
	return coll.Start(c.sequence, t, c.newRequest)
}

// SkipCollective reports the error of a collective that fails before it starts, and
// gives the call its place in c's order. A binding must call it for each one that it refuses.
func (c *Comm) SkipCollective(op string, err error) *Error {
	reported := c.Report(op, NoRank, AnyTag, err) // first, so that the cause comes before any echo of it
	c.sequence.Skip(err)
	return reported
}

// CollectiveOnValue runs a Bcast, Allreduce or Exscan of value in place, which it changes
// only on success. It works on a copy, so that value can stay on the caller's stack.
func (c *Comm) CollectiveOnValue(ctx context.Context, call *coll.Call, value []byte) error {
	return c.inSteps(ctx, &call.Signature, len(value), func(r *coll.Runner) {
		call.Dst = r.Alloc(len(value))
		call.Src = call.Dst
		copy(call.Dst, value)
		r.Step(call)
		if r.Err() == nil {
			copy(value, call.Dst)
		}
	})
}

// Staged runs call over layouts of n bytes, as a series of the given kind: Bcast, Reduce or
// Allreduce. dst is nil on a rank that gets no result, and src on one that has no input.
func (c *Comm) Staged(ctx context.Context, call *coll.Call, kind signature.Kind, dst, src *datatype.Buffer, n int) error {
	return c.inSteps(ctx, &call.Signature, n, func(r *coll.Runner) {
		r.Staged(*call, kind, dst, src, n)
	})
}

// Exchange is a collective that sends src(i) to each rank i and receives dst(i) from it.
func (c *Comm) Exchange(ctx context.Context, s *signature.Signature, dst, src coll.ByRank) error {
	return c.inSteps(ctx, s, c.profiledBytes(src), func(r *coll.Runner) {
		if c.isAlltoallv(s) {
			r.Alltoallv(dst, src)
		} else {
			r.Exchange(dst, src)
		}
	})
}

// StartExchange is the nonblocking form of Exchange. Another goroutine calls dst and src, until the request completes.
func (c *Comm) StartExchange(s *signature.Signature, dst, src coll.ByRank) Request {
	run := func(r *coll.Runner, t *coll.Task) { r.Exchange(t.DstOf, t.SrcOf) }
	if c.isAlltoallv(s) {
		run = func(r *coll.Runner, t *coll.Task) { r.Alltoallv(t.DstOf, t.SrcOf) }
	}
	return c.start(&coll.Task{Run: run, Call: coll.Call{Signature: *s}, DstOf: dst, SrcOf: src}, c.profiledBytes(src))
}

// isAlltoallv reports whether an exchange has a block for every pair of ranks.
func (c *Comm) isAlltoallv(s *signature.Signature) bool {
	return (s.Kind == signature.Alltoallv || s.Kind == signature.AlltoallBuffers) && c.boundary == 0
}

// profiledBytes returns the total size of the buffers, or 0 if there is no profile to count it.
func (c *Comm) profiledBytes(src coll.ByRank) int {
	bytes := 0
	for rank := 0; c.profile != nil && rank < c.Size(); rank++ {
		if b := src(rank); b != nil {
			bytes += b.Size()
		}
	}
	return bytes
}

// OnlyFor returns the ByRank that has b for one rank, and nothing for the others.
func OnlyFor(rank int, b *datatype.Buffer) coll.ByRank {
	return func(other int) *datatype.Buffer {
		if other != rank {
			return nil
		}
		return b
	}
}

// inSteps runs steps as one blocking collective.
func (c *Comm) inSteps(ctx context.Context, s *signature.Signature, bytes int, steps func(*coll.Runner)) error {
	if c.profile != nil {
		defer c.profile.Begin(s.Kind.String(), bytes).End()
	}
	r, err := c.sequence.Begin(ctx, s)
	if err != nil {
		return err
	}
	steps(r)
	return c.sequence.End()
}

// allgatherStep is a step that returns every rank's v, in memory that lasts
// until the collective ends. T has no pointers.
func allgatherStep[T any](c *Comm, r *coll.Runner, v T) []T {
	call := coll.Call{Dst: r.Alloc(c.Size() * int(unsafe.Sizeof(v)))}
	all := datatype.ElementsOf[T](call.Dst)
	all[c.Rank()] = v
	call.Kind = signature.Allgather
	r.Step(&call)
	return all
}
