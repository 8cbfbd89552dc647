package mpi

import (
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// BcastBuffer is [Bcast] over a layout. Ranks may use different layouts of the
// same number of elements. At most 256 KiB is copied aside at a time.
func BcastBuffer(ctx context.Context, c *Comm, buf Buffer, root int) error {
	k := describeBuffer(new(collective), c, coll.BcastBuffer, "buf", &buf).root(root)
	return k.composite(ctx, buf.data.Size(), func(lane *coll.Lane) {
		if k.Kind = coll.Bcast; c.Rank() == root {
			lane.Staged(k.Call, nil, &buf.data, buf.data.Size())
		} else {
			lane.Staged(k.Call, &buf.data, nil, buf.data.Size())
		}
	})
}

// ReduceBuffer is [Reduce] over layouts of T, which may differ between dst and
// src and between ranks. Since no argument gives T, write the operator as in
// mpi.Sum[float64]. At most 256 KiB is copied aside at a time.
func ReduceBuffer[T any](ctx context.Context, c *Comm, dst, src Buffer, op Op[T], root int) error {
	k := describeBuffer(new(collective), c, coll.ReduceBuffer, "src", &src).op(kernelOf(op)).root(root)
	return reduceBuffer[T](ctx, k, coll.Reduce, &dst, &src, c != nil && c.Rank() == root)
}

// AllreduceBuffer is [Allreduce] over layouts, as described for [ReduceBuffer].
func AllreduceBuffer[T any](ctx context.Context, c *Comm, dst, src Buffer, op Op[T]) error {
	k := describeBuffer(new(collective), c, coll.AllreduceBuffer, "src", &src).op(kernelOf(op))
	return reduceBuffer[T](ctx, k, coll.Allreduce, &dst, &src, true)
}

func reduceBuffer[T any](ctx context.Context, k *collective, step coll.Kind, dst, src *Buffer, wanted bool) error {
	n := src.data.Size()
	opType, _ := engine.TypeOf[T]() // a type with pointers matches no Buffer
	if n > 0 && src.data.Type != opType {
		k.invalid("src holds %v, but op works on %v", src.data.Type, opType)
	}
	var result *engine.Data
	if wanted {
		result = &dst.data
		k.checkBuffer("dst", dst)
		if result.Size() != n || n > 0 && result.Type != opType {
			k.invalid("dst holds %d bytes of %v, but src holds %d bytes of %v", result.Size(), result.Type, n, opType)
		}
		k.checkApart(result, &src.data, true)
	}
	return k.composite(ctx, n, func(lane *coll.Lane) {
		k.Kind = step
		lane.Staged(k.Call, result, &src.data, n)
	})
}

// GatherBuffers copies rank r's src to root's dst[r]. The other ranks' dst is
// ignored. Lengths, layouts and element types may differ from rank to rank, and
// nothing is copied aside. Passing dst[root] as src leaves it in place.
func GatherBuffers(ctx context.Context, c *Comm, dst []Buffer, src Buffer, root int) error {
	k := describeBuffer(new(collective), c, coll.GatherBuffers, "src", &src).root(root)
	if k.err == nil && c.Rank() != root {
		return k.exchange(ctx, noBuffer, onlyFor(root, &src))
	}
	return k.exchange(ctx, k.eachBuffer("dst", dst), onlyFor(root, &src))
}

// ScatterBuffers copies root's src[r] to rank r's dst, and is otherwise like [GatherBuffers].
func ScatterBuffers(ctx context.Context, c *Comm, dst Buffer, src []Buffer, root int) error {
	k := describeBuffer(new(collective), c, coll.ScatterBuffers, "dst", &dst).root(root)
	if k.err == nil && c.Rank() != root {
		return k.exchange(ctx, onlyFor(root, &dst), noBuffer)
	}
	return k.exchange(ctx, onlyFor(root, &dst), k.eachBuffer("src", src))
}

// AllgatherBuffers copies rank r's src to every rank's dst[r], and is otherwise like [GatherBuffers].
func AllgatherBuffers(ctx context.Context, c *Comm, dst []Buffer, src Buffer) error {
	k := describeBuffer(new(collective), c, coll.AllgatherBuffers, "src", &src)
	return k.exchange(ctx, k.eachBuffer("dst", dst), func(int) *engine.Data { return &src.data })
}

// AlltoallBuffers copies rank i's src[j] to rank j's dst[i]. Each pair of ranks
// has its own length, layouts and element type, and nothing is copied aside. No
// element may be in both dst and src, except that a rank's entries for itself
// may be the same Buffer.
func AlltoallBuffers(ctx context.Context, c *Comm, dst, src []Buffer) error {
	k := collective{c: c}
	k.Kind = coll.AlltoallBuffers
	return k.exchange(ctx, k.eachBuffer("dst", dst), k.eachBuffer("src", src))
}

func describeBuffer(k *collective, c *Comm, kind coll.Kind, name string, b *Buffer) *collective {
	k.c, k.Kind = c, kind
	if c == nil {
		k.err = errNilComm
	}
	if k.checkBuffer(name, b); k.err == nil && b.data.Size() > 0 {
		k.Type, k.Count = b.data.Type, int64(b.data.Size()/int(b.data.Type.Size))
	}
	return k
}

func (k *collective) checkBuffer(name string, b *Buffer) {
	if b.err != nil {
		k.invalid("%s: %v", name, b.err)
	}
}

// checkApart looks only at contiguous buffers, since interleaved ones span the
// same memory without sharing any. dst may be nil.
func (k *collective) checkApart(dst, src *engine.Data, mayBeSame bool) {
	if dst == nil || dst.Layout != nil || src.Layout != nil || mayBeSame && identical(dst.Bytes, src.Bytes) {
		return
	}
	if overlap(dst.Bytes, src.Bytes) {
		k.invalid("dst and src overlap")
	}
}

// byRank gives the data for a rank, or nil if nothing passes between the two.
type byRank = func(rank int) *engine.Data

func noBuffer(int) *engine.Data { return nil }

func onlyFor(root int, b *Buffer) byRank {
	return func(rank int) *engine.Data {
		if rank != root {
			return nil
		}
		return &b.data
	}
}

func (k *collective) eachBuffer(name string, list []Buffer) byRank {
	if k.c != nil && len(list) != k.c.Size() {
		k.invalid("%s has %d buffers, but there are %d ranks", name, len(list), k.c.Size())
	}
	for i := range list {
		if list[i].err != nil {
			k.invalid("%s[%d]: %v", name, i, list[i].err)
		}
	}
	return func(rank int) *engine.Data { return &list[rank].data }
}

func (k *collective) exchange(ctx context.Context, dst, src byRank) error {
	k.Type, k.Count = engine.Type{}, 0 // each message is checked on its own
	bytes := 0
	for rank := 0; k.c != nil && k.err == nil && rank < k.c.Size(); rank++ {
		if d := src(rank); d != nil {
			bytes += d.Size()
			k.checkApart(dst(rank), d, rank == k.c.Rank())
		}
	}
	return k.composite(ctx, bytes, func(lane *coll.Lane) { lane.Exchange(dst, src) })
}
