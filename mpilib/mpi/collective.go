package mpi

import (
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
)

// Barrier returns once every rank of c has called it.
//
// Like every collective, it must be called by all ranks of c, in the same order
// among c's other collectives. Ranks that disagree on which collective to call,
// or on its root, length, element type or operator, get [ErrMismatch]. A second
// goroutine that calls a collective on c meanwhile gets [ErrInvalid]; give it
// its own communicator with [Comm.Dup]. Cancelling a collective that has started
// revokes c. One that fails before it starts, for a context that is done or a wrong
// argument, still takes its place in the order: unless it so fails on every rank,
// that revokes c too.
func (c *Comm) Barrier(ctx context.Context) error {
	k := collective{c: c}
	k.Kind = signature.Barrier
	return k.run(ctx)
}

// Bcast copies root's buf into every other rank's.
func Bcast[T any](ctx context.Context, c *Comm, buf []T, root int) error {
	return describe(new(collective), c, signature.Bcast, buf, nil).root(root).run(ctx)
}

// Reduce combines the ranks' src, element by element, into root's dst. The
// other ranks' dst is ignored. Root may pass the same slice twice.
func Reduce[T any](ctx context.Context, c *Comm, dst, src []T, op Op[T], root int) error {
	return describe(new(collective), c, signature.Reduce, dst, src).op(kernelOf(op)).root(root).run(ctx)
}

// Allreduce combines the ranks' src, element by element, into every rank's dst,
// which may be the same slice. All ranks get the same bits, and so does every
// run with the same length, placement of ranks, transports and release.
func Allreduce[T any](ctx context.Context, c *Comm, dst, src []T, op Op[T]) error {
	return describe(new(collective), c, signature.Allreduce, dst, src).op(kernelOf(op)).run(ctx)
}

// Scan sets rank r's dst to the combination of the src of ranks 0 to r. They
// may be the same slice.
func Scan[T any](ctx context.Context, c *Comm, dst, src []T, op Op[T]) error {
	return describe(new(collective), c, signature.Scan, dst, src).op(kernelOf(op)).run(ctx)
}

// Exscan sets rank r's dst to the combination of the src of ranks 0 to r-1.
// They may be the same slice. Rank 0's dst is left as it is.
func Exscan[T any](ctx context.Context, c *Comm, dst, src []T, op Op[T]) error {
	return describe(new(collective), c, signature.Exscan, dst, src).op(kernelOf(op)).run(ctx)
}

// ReduceScatter combines the ranks' src, which holds one block of len(dst)
// elements for each rank, and gives block r of the result to rank r. Given the
// same slice twice, it leaves the rank's block at the start of it.
func ReduceScatter[T any](ctx context.Context, c *Comm, dst, src []T, op Op[T]) error {
	return describe(new(collective), c, signature.ReduceScatter, dst, src).op(kernelOf(op)).run(ctx)
}

// ReduceScatterv is [ReduceScatter] with counts[r] elements in block r. All
// ranks pass the same counts.
func ReduceScatterv[T any](ctx context.Context, c *Comm, dst, src []T, counts []int, op Op[T]) error {
	return describe(new(collective), c, signature.ReduceScatterv, dst, src).counts(nil, counts).op(kernelOf(op)).run(ctx)
}

// Gather copies rank r's src to block r of root's dst, which must have room for
// exactly c.Size() blocks. The other ranks' dst is ignored. If root's block is
// already in place, root may pass that block, or dst itself, as src.
func Gather[T any](ctx context.Context, c *Comm, dst, src []T, root int) error {
	return describe(new(collective), c, signature.Gather, dst, src).root(root).run(ctx)
}

// Gatherv is [Gather] with counts[r] elements in block r. Only root's counts is read.
// If root does not know them, use [AppendGather].
func Gatherv[T any](ctx context.Context, c *Comm, dst, src []T, counts []int, root int) error {
	return describe(new(collective), c, signature.Gatherv, dst, src).counts(counts, nil).root(root).run(ctx)
}

// Scatter copies block r of root's src, which must hold exactly c.Size()
// blocks, to rank r's dst. The other ranks' src is ignored. To leave its own
// block in place, root may pass that block, or src itself, as dst.
func Scatter[T any](ctx context.Context, c *Comm, dst, src []T, root int) error {
	return describe(new(collective), c, signature.Scatter, dst, src).root(root).run(ctx)
}

// Scatterv is [Scatter] with counts[r] elements in block r. Only root's counts is read.
func Scatterv[T any](ctx context.Context, c *Comm, dst, src []T, counts []int, root int) error {
	return describe(new(collective), c, signature.Scatterv, dst, src).counts(nil, counts).root(root).run(ctx)
}

// Allgather copies rank r's src to block r of every rank's dst, which must have
// room for exactly c.Size() blocks. A rank whose block is already in place may
// pass that block, or dst itself, as src.
func Allgather[T any](ctx context.Context, c *Comm, dst, src []T) error {
	return describe(new(collective), c, signature.Allgather, dst, src).run(ctx)
}

// Allgatherv is [Allgather] with counts[r] elements in block r. All ranks pass
// the same counts.
func Allgatherv[T any](ctx context.Context, c *Comm, dst, src []T, counts []int) error {
	return describe(new(collective), c, signature.Allgatherv, dst, src).counts(counts, nil).run(ctx)
}

// Alltoall copies block j of rank i's src to block i of rank j's dst. Both hold
// c.Size() equal blocks. They may be the same slice, at the cost of a copy.
func Alltoall[T any](ctx context.Context, c *Comm, dst, src []T) error {
	return describe(new(collective), c, signature.Alltoall, dst, src).run(ctx)
}

// Alltoallv is [Alltoall] with srcCounts[r] elements for rank r and dstCounts[r] from it.
// If only the senders know the counts, use [AppendAlltoall] or [AppendAlltoallSparse].
func Alltoallv[T any](ctx context.Context, c *Comm, dst, src []T, dstCounts, srcCounts []int) error {
	return describe(new(collective), c, signature.Alltoallv, dst, src).counts(dstCounts, srcCounts).run(ctx)
}
