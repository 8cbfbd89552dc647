package mpi

import (
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// BcastBuffer is [Bcast] over a layout. Ranks may use different layouts of the
// same number of elements. At most 256 KiB is copied aside at a time.
func BcastBuffer(ctx context.Context, c *Comm, buf Buffer, root int) error {
	if c != nil && c.Rank() != root {
		buf = buf.asDestination()
	}
	k := describeBuffer(new(collective), c, signature.BcastBuffer, "buf", &buf).root(root)
	if c != nil && c.Rank() == root {
		return k.staged(ctx, signature.Bcast, nil, &buf.data, buf.data.Size())
	}
	return k.staged(ctx, signature.Bcast, &buf.data, nil, buf.data.Size())
}

// ReduceBuffer is [Reduce] over layouts of T, which may differ between dst and
// src and between ranks. dst and src are either the same elements in the same order,
// or share none. Since no argument gives T, write the operator as in
// mpi.Sum[float64]. At most 256 KiB is copied aside at a time.
func ReduceBuffer[T any](ctx context.Context, c *Comm, dst, src Buffer, op Op[T], root int) error {
	k := describeBuffer(new(collective), c, signature.ReduceBuffer, "src", &src).op(kernelOf(op)).root(root)
	return reduceBuffer[T](ctx, k, signature.Reduce, &dst, &src, c != nil && c.Rank() == root)
}

// AllreduceBuffer is [Allreduce] over layouts, as described for [ReduceBuffer].
func AllreduceBuffer[T any](ctx context.Context, c *Comm, dst, src Buffer, op Op[T]) error {
	k := describeBuffer(new(collective), c, signature.AllreduceBuffer, "src", &src).op(kernelOf(op))
	return reduceBuffer[T](ctx, k, signature.Allreduce, &dst, &src, true)
}

func reduceBuffer[T any](ctx context.Context, k *collective, step signature.Kind, dst, src *Buffer, wanted bool) error {
	n := src.data.Size()
	opType, _ := datatype.TypeOf[T]() // a type with pointers matches no Buffer
	if n > 0 && src.data.Type != opType {
		k.invalid("src holds %v, but op works on %v", src.data.Type, opType)
	}
	var result *datatype.Buffer
	if wanted {
		result = &dst.data
		k.checkBuffer("dst", new(dst.asDestination()))
		if result.Size() != n || n > 0 && result.Type != opType {
			k.invalid("dst holds %d bytes of %v, but src holds %d bytes of %v", result.Size(), result.Type, n, opType)
		}
		if k.err == nil && !result.Same(&src.data) && result.Overwrites(&src.data) {
			k.invalid("dst and src overlap, but are not the same elements in the same order")
		}
	}
	return k.staged(ctx, step, result, &src.data, n)
}

func (k *collective) staged(ctx context.Context, step signature.Kind, dst, src *datatype.Buffer, n int) error {
	if err := k.refusal(); err != nil {
		return err
	}
	return k.result(k.c.core().Staged(ctx, &k.Call, step, dst, src, n))
}

// GatherBuffers copies rank r's src to root's dst[r]. The other ranks' dst is
// ignored. Lengths, layouts and element types may differ from rank to rank, and
// nothing is copied aside. Passing dst[root] as src leaves it in place. Otherwise
// no element may be in two of the buffers.
func GatherBuffers(ctx context.Context, c *Comm, dst []Buffer, src Buffer, root int) error {
	k := describeBuffer(new(collective), c, signature.GatherBuffers, "src", &src).root(root)
	if k.err == nil && c.Rank() != root {
		return k.exchange(ctx, noBuffer, core.OnlyFor(root, &src.data))
	}
	return k.exchange(ctx, k.eachDestination(dst), core.OnlyFor(root, &src.data))
}

// ScatterBuffers copies root's src[r] to rank r's dst, and is otherwise like [GatherBuffers].
func ScatterBuffers(ctx context.Context, c *Comm, dst Buffer, src []Buffer, root int) error {
	dst = dst.asDestination()
	k := describeBuffer(new(collective), c, signature.ScatterBuffers, "dst", &dst).root(root)
	if k.err == nil && c.Rank() != root {
		return k.exchange(ctx, core.OnlyFor(root, &dst.data), noBuffer)
	}
	return k.exchange(ctx, core.OnlyFor(root, &dst.data), k.eachBuffer("src", src))
}

// AllgatherBuffers copies rank r's src to every rank's dst[r], and is otherwise like [GatherBuffers].
func AllgatherBuffers(ctx context.Context, c *Comm, dst []Buffer, src Buffer) error {
	k := describeBuffer(new(collective), c, signature.AllgatherBuffers, "src", &src)
	return k.exchange(ctx, k.eachDestination(dst), func(int) *datatype.Buffer { return &src.data })
}

// AlltoallBuffers copies rank i's src[j] to rank j's dst[i]. Each pair of ranks
// has its own length, layouts and element type, and only short blocks are copied aside.
// No element of dst may be in another of the buffers, except that a rank's entries for itself
// may be the same Buffer.
func AlltoallBuffers(ctx context.Context, c *Comm, dst, src []Buffer) error {
	k := collective{c: c}
	k.Kind = signature.AlltoallBuffers
	return k.exchange(ctx, k.eachDestination(dst), k.eachBuffer("src", src))
}

func describeBuffer(k *collective, c *Comm, kind signature.Kind, name string, b *Buffer) *collective {
	k.c, k.Kind = c, kind
	if c == nil {
		k.err = errNilComm
	}
	k.checkBuffer(name, b)
	if k.err == nil && b.data.Size() > 0 {
		k.Type = b.data.Type
		k.Bytes = int64(b.data.Size())
		k.Elem = int(k.Type.Size)
	}
	return k
}

func (k *collective) checkBuffer(name string, b *Buffer) {
	if b.err != nil {
		k.invalid("%s: %v", name, b.err)
	}
}

// checkApart refuses an exchange that would store to memory which it also reads or stores to otherwise.
func (k *collective) checkApart(dst, src coll.ByRank) {
	size := k.c.Size()
	accesses := make([]datatype.Access, 2*size) // all of dst, then all of src
	var previous *datatype.Buffer
	for rank := range size {
		in, out := dst(rank), src(rank)
		staysInPlace := rank == k.c.Rank() && in != nil && out != nil && in.Same(out)
		if in != nil && !staysInPlace {
			accesses[rank] = in.Written()
		}
		if out != nil && out != previous {
			accesses[size+rank] = out.Read()
			previous = out
		}
	}
	switch i, j, found := datatype.Conflict(accesses); {
	case !found:
	case j < size:
		k.invalid("dst[%d] and dst[%d] overlap", i, j)
	default:
		k.invalid("dst and src overlap")
	}
}

func noBuffer(int) *datatype.Buffer { return nil }

func (k *collective) eachDestination(list []Buffer) coll.ByRank {
	for i := range list {
		if list[i].repeats {
			k.invalid("dst[%d]: %v", i, errRepeats)
		}
	}
	return k.eachBuffer("dst", list)
}

func (k *collective) eachBuffer(name string, list []Buffer) coll.ByRank {
	if k.c != nil && len(list) != k.c.Size() {
		k.invalid("%s has %d buffers, but there are %d ranks", name, len(list), k.c.Size())
	}
	for i := range list {
		if list[i].err != nil {
			k.invalid("%s[%d]: %v", name, i, list[i].err)
		}
	}
	return func(rank int) *datatype.Buffer { return &list[rank].data }
}

func (k *collective) exchange(ctx context.Context, dst, src coll.ByRank) error {
	if k.c != nil && k.err == nil {
		k.checkApart(dst, src)
	}
	if err := k.refusal(); err != nil {
		return err
	}
	// It has no type or count, since each message is checked on its own.
	return k.result(k.c.core().Exchange(ctx, &signature.Signature{Kind: k.Kind, Root: k.Root}, dst, src))
}
