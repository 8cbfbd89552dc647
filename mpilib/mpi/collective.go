package mpi

import (
	"context"
	"slices"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// Barrier returns once every rank of c has called it.
//
// Like every collective, it must be called by all ranks of c, in the same order
// among c's other collectives. Ranks that disagree on which collective to call,
// or on its root, length, element type or operator, get [ErrMismatch]. A second
// goroutine that calls a collective on c meanwhile gets [ErrInvalid]; give it
// its own communicator with [Comm.Dup]. Cancelling a collective that has started
// revokes c.
func (c *Comm) Barrier(ctx context.Context) error {
	k := collective{c: c}
	k.Kind = coll.Barrier
	return k.run(ctx)
}

// Bcast copies root's buf into every other rank's.
func Bcast[T any](ctx context.Context, c *Comm, buf []T, root int) error {
	return describe(new(collective), c, coll.Bcast, buf, nil).root(root).run(ctx)
}

// Reduce combines the ranks' src, element by element, into root's dst. The
// other ranks' dst is ignored. Root may pass the same slice twice.
func Reduce[T any](ctx context.Context, c *Comm, dst, src []T, op Op[T], root int) error {
	return describe(new(collective), c, coll.Reduce, dst, src).op(kernelOf(op)).root(root).run(ctx)
}

// Allreduce combines the ranks' src, element by element, into every rank's dst,
// which may be the same slice. All ranks get the same bits, and so does every
// run with the same length, placement of ranks, transports and release.
func Allreduce[T any](ctx context.Context, c *Comm, dst, src []T, op Op[T]) error {
	return describe(new(collective), c, coll.Allreduce, dst, src).op(kernelOf(op)).run(ctx)
}

// AllreduceValue is [Allreduce] for a single value, and matches an Allreduce of one element.
func AllreduceValue[T any](ctx context.Context, c *Comm, v T, op Op[T]) (T, error) {
	var result T
	k := describe[T](new(collective), c, coll.Allreduce, nil, nil).op(kernelOf(op))
	k.Count = 1
	// The lane's memory holds the value, since v would otherwise move to the heap.
	err := k.composite(ctx, int(unsafe.Sizeof(v)), func(lane *coll.Lane) {
		k.Dst = lane.Alloc(int(unsafe.Sizeof(v)))
		k.Src = k.Dst
		slot := (*T)(unsafe.Pointer(unsafe.SliceData(k.Dst)))
		*slot = v
		if lane.Step(&k.Call); lane.Err() == nil {
			result = *slot
		}
	})
	return result, err
}

// Scan sets rank r's dst to the combination of the src of ranks 0 to r. They
// may be the same slice.
func Scan[T any](ctx context.Context, c *Comm, dst, src []T, op Op[T]) error {
	return describe(new(collective), c, coll.Scan, dst, src).op(kernelOf(op)).run(ctx)
}

// Exscan sets rank r's dst to the combination of the src of ranks 0 to r-1.
// They may be the same slice. Rank 0's dst is left as it is.
func Exscan[T any](ctx context.Context, c *Comm, dst, src []T, op Op[T]) error {
	return describe(new(collective), c, coll.Exscan, dst, src).op(kernelOf(op)).run(ctx)
}

// ReduceScatter combines the ranks' src, which holds one block of len(dst)
// elements for each rank, and gives block r of the result to rank r. Given the
// same slice twice, it leaves the rank's block at the start of it.
func ReduceScatter[T any](ctx context.Context, c *Comm, dst, src []T, op Op[T]) error {
	return describe(new(collective), c, coll.ReduceScatter, dst, src).op(kernelOf(op)).run(ctx)
}

// ReduceScatterv is [ReduceScatter] with counts[r] elements in block r. All
// ranks pass the same counts.
func ReduceScatterv[T any](ctx context.Context, c *Comm, dst, src []T, counts []int, op Op[T]) error {
	return describe(new(collective), c, coll.ReduceScatterv, dst, src).counts(nil, counts).op(kernelOf(op)).run(ctx)
}

// Gather copies rank r's src to block r of root's dst, which must have room for
// exactly c.Size() blocks. The other ranks' dst is ignored. If root's block is
// already in place, root may pass that block, or dst itself, as src.
func Gather[T any](ctx context.Context, c *Comm, dst, src []T, root int) error {
	return describe(new(collective), c, coll.Gather, dst, src).root(root).run(ctx)
}

// Gatherv is [Gather] with counts[r] elements in block r. Only root's counts is read.
func Gatherv[T any](ctx context.Context, c *Comm, dst, src []T, counts []int, root int) error {
	return describe(new(collective), c, coll.Gatherv, dst, src).counts(counts, nil).root(root).run(ctx)
}

// Scatter copies block r of root's src, which must hold exactly c.Size()
// blocks, to rank r's dst. The other ranks' src is ignored. To leave its own
// block in place, root may pass that block, or src itself, as dst.
func Scatter[T any](ctx context.Context, c *Comm, dst, src []T, root int) error {
	return describe(new(collective), c, coll.Scatter, dst, src).root(root).run(ctx)
}

// Scatterv is [Scatter] with counts[r] elements in block r. Only root's counts is read.
func Scatterv[T any](ctx context.Context, c *Comm, dst, src []T, counts []int, root int) error {
	return describe(new(collective), c, coll.Scatterv, dst, src).counts(nil, counts).root(root).run(ctx)
}

// Allgather copies rank r's src to block r of every rank's dst, which must have
// room for exactly c.Size() blocks. A rank whose block is already in place may
// pass that block, or dst itself, as src.
func Allgather[T any](ctx context.Context, c *Comm, dst, src []T) error {
	return describe(new(collective), c, coll.Allgather, dst, src).run(ctx)
}

// Allgatherv is [Allgather] with counts[r] elements in block r. All ranks pass
// the same counts.
func Allgatherv[T any](ctx context.Context, c *Comm, dst, src []T, counts []int) error {
	return describe(new(collective), c, coll.Allgatherv, dst, src).counts(counts, nil).run(ctx)
}

// AppendAllgather appends every rank's src to dst, in rank order, and returns
// the extended slice. The ranks' lengths may differ. On an error it returns dst.
func AppendAllgather[T any](ctx context.Context, c *Comm, dst, src []T) ([]T, error) {
	k := describe(new(collective), c, coll.AppendAllgather, nil, src)
	extended := dst
	err := k.composite(ctx, len(k.Src), func(lane *coll.Lane) {
		counts := allgatherValue(lane, c, len(src))
		if lane.Err() != nil {
			return
		}
		total := 0
		for _, n := range counts {
			total += n
		}
		extended = slices.Grow(dst, total)[:len(dst)+total]
		k.Kind, k.Dst, k.DstCounts = coll.Allgatherv, engine.BytesOf(extended[len(dst):]), counts
		lane.Step(&k.Call)
	})
	if err != nil {
		return dst, err
	}
	return extended, nil
}

// Alltoall copies block j of rank i's src to block i of rank j's dst. Both hold
// c.Size() equal blocks. They may be the same slice, at the cost of a copy.
func Alltoall[T any](ctx context.Context, c *Comm, dst, src []T) error {
	return describe(new(collective), c, coll.Alltoall, dst, src).run(ctx)
}

// Alltoallv is [Alltoall] with srcCounts[r] elements for rank r and dstCounts[r] from it.
func Alltoallv[T any](ctx context.Context, c *Comm, dst, src []T, dstCounts, srcCounts []int) error {
	return describe(new(collective), c, coll.Alltoallv, dst, src).counts(dstCounts, srcCounts).run(ctx)
}

// composite runs steps as one blocking collective with k's signature.
func (k *collective) composite(ctx context.Context, bytes int, steps func(*coll.Lane)) error {
	name := k.Kind.String()
	if k.c == nil {
		k.err = errNilComm
	}
	if k.err != nil {
		return k.c.collectiveError(name, k.err)
	}
	if k.c.prof != nil {
		defer k.c.prof.Begin(name, bytes).End()
	}
	lane := k.c.coll.lane
	err := lane.Begin(ctx, &k.Signature)
	if err == nil {
		steps(lane)
		err = lane.End()
	}
	return k.c.collectiveError(name, err)
}

// allgatherValue is a step that returns every rank's v, in memory that lasts
// until the turn ends. T has no pointers.
func allgatherValue[T any](lane *coll.Lane, c *Comm, v T) []T {
	size := int(unsafe.Sizeof(v))
	call := coll.Call{Dst: lane.Alloc(c.Size() * size)}
	all := unsafe.Slice((*T)(unsafe.Pointer(&call.Dst[0])), c.Size())
	all[c.Rank()] = v
	call.Kind = coll.Allgather
	lane.Step(&call)
	return all
}
