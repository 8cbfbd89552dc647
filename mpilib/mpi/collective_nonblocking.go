package mpi

import "github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"

// Ibarrier starts a [Comm.Barrier].
//
// Like every nonblocking collective, it takes its place in the order of c's
// collectives when it is started, and advances without further calls. Any number
// may be under way on c, and they complete in that order. Buffers and counts
// belong to the library until the request completes. Errors surface in Wait,
// and cancelling the request revokes c. It gives the same result as the blocking
// form, which other ranks may use in its place.
func (c *Comm) Ibarrier() Request {
	k := collective{c: c}
	k.Kind = signature.Barrier
	return k.start()
}

// Ibcast starts a [Bcast], under the rules given for [Comm.Ibarrier].
func Ibcast[T any](c *Comm, buf []T, root int) Request {
	return describe(new(collective), c, signature.Bcast, buf, nil).root(root).start()
}

// Ireduce starts a [Reduce], under the rules given for [Comm.Ibarrier].
func Ireduce[T any](c *Comm, dst, src []T, op Op[T], root int) Request {
	return describe(new(collective), c, signature.Reduce, dst, src).op(kernelOf(op)).root(root).start()
}

// Iallreduce starts an [Allreduce], under the rules given for [Comm.Ibarrier].
func Iallreduce[T any](c *Comm, dst, src []T, op Op[T]) Request {
	return describe(new(collective), c, signature.Allreduce, dst, src).op(kernelOf(op)).start()
}

// Iscan starts a [Scan], under the rules given for [Comm.Ibarrier].
func Iscan[T any](c *Comm, dst, src []T, op Op[T]) Request {
	return describe(new(collective), c, signature.Scan, dst, src).op(kernelOf(op)).start()
}

// Iexscan starts an [Exscan], under the rules given for [Comm.Ibarrier].
func Iexscan[T any](c *Comm, dst, src []T, op Op[T]) Request {
	return describe(new(collective), c, signature.Exscan, dst, src).op(kernelOf(op)).start()
}

// IreduceScatter starts a [ReduceScatter], under the rules given for [Comm.Ibarrier].
func IreduceScatter[T any](c *Comm, dst, src []T, op Op[T]) Request {
	return describe(new(collective), c, signature.ReduceScatter, dst, src).op(kernelOf(op)).start()
}

// IreduceScatterv starts a [ReduceScatterv], under the rules given for [Comm.Ibarrier].
func IreduceScatterv[T any](c *Comm, dst, src []T, counts []int, op Op[T]) Request {
	return describe(new(collective), c, signature.ReduceScatterv, dst, src).counts(nil, counts).op(kernelOf(op)).start()
}

// Igather starts a [Gather], under the rules given for [Comm.Ibarrier].
func Igather[T any](c *Comm, dst, src []T, root int) Request {
	return describe(new(collective), c, signature.Gather, dst, src).root(root).start()
}

// Igatherv starts a [Gatherv], under the rules given for [Comm.Ibarrier].
func Igatherv[T any](c *Comm, dst, src []T, counts []int, root int) Request {
	return describe(new(collective), c, signature.Gatherv, dst, src).counts(counts, nil).root(root).start()
}

// Iscatter starts a [Scatter], under the rules given for [Comm.Ibarrier].
func Iscatter[T any](c *Comm, dst, src []T, root int) Request {
	return describe(new(collective), c, signature.Scatter, dst, src).root(root).start()
}

// Iscatterv starts a [Scatterv], under the rules given for [Comm.Ibarrier].
func Iscatterv[T any](c *Comm, dst, src []T, counts []int, root int) Request {
	return describe(new(collective), c, signature.Scatterv, dst, src).counts(nil, counts).root(root).start()
}

// Iallgather starts an [Allgather], under the rules given for [Comm.Ibarrier].
func Iallgather[T any](c *Comm, dst, src []T) Request {
	return describe(new(collective), c, signature.Allgather, dst, src).start()
}

// Iallgatherv starts an [Allgatherv], under the rules given for [Comm.Ibarrier].
func Iallgatherv[T any](c *Comm, dst, src []T, counts []int) Request {
	return describe(new(collective), c, signature.Allgatherv, dst, src).counts(counts, nil).start()
}

// Ialltoall starts an [Alltoall], under the rules given for [Comm.Ibarrier].
func Ialltoall[T any](c *Comm, dst, src []T) Request {
	return describe(new(collective), c, signature.Alltoall, dst, src).start()
}

// Ialltoallv starts an [Alltoallv], under the rules given for [Comm.Ibarrier].
func Ialltoallv[T any](c *Comm, dst, src []T, dstCounts, srcCounts []int) Request {
	return describe(new(collective), c, signature.Alltoallv, dst, src).counts(dstCounts, srcCounts).start()
}
