package coll

import (
	"cmp"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// A Call is a collective with its checked arguments.
type Call struct {
	signature.Signature
	Kernel *reduce.Op
	// OpOnCaller keeps the worker from running a user's operator. A nonblocking
	// reduction then advances only while the program waits or tests.
	OpOnCaller bool
	// Elem is the size in bytes of the elements that Kernel combines, and that counts and
	// displacements count. Ranks may differ in it, except in a reduction.
	Elem int
	// Dst and Src are either apart or in place. In place, they are the same
	// memory, or the shorter is this rank's own block of the longer. Bcast uses Dst.
	Dst, Src             []byte
	DstCounts, SrcCounts []int
	// DstDispls say where each block of an Allgatherv starts. None is negative. Without them, the blocks lie end to end.
	DstDispls []int
	// SrcType and DstType are for a call that only moves data, and whose signature has no type. They
	// are what this rank gives and what it must get. Zero matches anything, and an empty buffer has it.
	SrcType, DstType datatype.Type
	InPlace          bool
	Across           Across
	// LongDst and LongSrc may stand for Dst and Src in a call that is [Call.InPieces]. The root of a Bcast uses LongSrc.
	LongDst, LongSrc *datatype.Buffer
	// Transfers, if set, is all that the call does, and it has no other buffers.
	Transfers *Transfers
}

// Size returns the length of c's longer buffer, or of all that it sends by Transfers.
func (c *Call) Size() int {
	switch {
	case c.Transfers != nil:
		return c.Transfers.bytes
	case c.LongDst != nil || c.LongSrc != nil:
		return int(c.Bytes)
	}
	return max(len(c.Dst), len(c.Src))
}

// Step runs c as part of the collective.
func (r *Runner) Step(c *Call) {
	if c.InPieces() {
		r.stepInPieces(c, pieceSize)
		return
	}
	r.op = c.Kernel
	r.call.Elem = max(c.Elem, 1)
	r.updateLevels(c)
	if r.call.Err != nil {
		return
	}
	if c.Kind.Moves() {
		r.call.Held, r.call.Wanted = cmp.Or(c.Type, c.SrcType), cmp.Or(c.Type, c.DstType)
	}
	switch {
	case c.Transfers != nil:
		r.transferAll(c.Transfers)
	case c.Across.Boundary != 0:
		r.stepAcross(c)
	default:
		r.stepWithin(c)
	}
	r.call.Held, r.call.Wanted = datatype.Type{}, datatype.Type{}
}

// usesLevels is false for a call whose messages go straight to their ranks. Some may run such a one by [Runner.Exchange].
func (c *Call) usesLevels() bool {
	direct := c.Kind == signature.Gatherv || c.Kind == signature.Scatterv
	return !direct && c.Transfers == nil && c.Across.Boundary == 0
}

func (r *Runner) stepWithin(c *Call) {
	root := int(c.Root)
	switch c.Kind {
	case signature.Barrier:
		r.top.barrier()
	case signature.Bcast:
		r.top.bcast(c.Dst, root)
	case signature.Reduce:
		r.top.reduce(c.Dst, c.Src, root)
	case signature.Allreduce:
		r.top.allreduce(c.Dst, c.Src)
	case signature.Scan, signature.Exscan:
		r.top.scan(c.Dst, c.Src, c.Kind == signature.Exscan)
	case signature.ReduceScatter, signature.ReduceScatterv:
		result := c.Dst
		if c.InPlace {
			result = r.Alloc(len(c.Dst))
		}
		r.top.reduceScatter(result, c.Src, r.srcPartition(c))
		blocks.Move(c.Dst, result)
	case signature.Gather:
		r.top.gather(c.Dst, c.Src, root)
	case signature.Gatherv:
		r.all.gatherDirect(c.Dst, c.Src, r.dstPartition(c).Of, root)
	case signature.Scatter:
		r.top.scatter(c.Dst, c.Src, root)
	case signature.Scatterv:
		r.all.scatterDirect(c.Dst, c.Src, r.srcPartition(c).Of, root)
	case signature.Allgather, signature.Allgatherv:
		r.allgather(c)
	case signature.Alltoall:
		r.top.alltoall(c.Dst, r.sourceCopy(c))
	case signature.Alltoallv:
		r.alltoallv(c.Dst, r.sourceCopy(c), r.dstPartition(c), r.srcPartition(c))
	default:
		r.lockAndFail(mpierr.Errorf(mpierr.ErrInvalid, "%v is not a step of a collective", c.Kind))
	}
}

// allgather packs blocks that do not lie end to end, since the algorithms send several at
// once, and choose by the buffer's length, which must then be equal on all ranks.
func (r *Runner) allgather(c *Call) {
	p := r.dstPartition(c)
	blocks.Move(p.Of(c.Dst, r.all.rank), c.Src)
	if c.DstDispls == nil || p.Packed() {
		r.top.allgather(c.Dst[:p.Offset(r.all.size)], p)
		return
	}
	r.srcRanges = blocks.Ranges(r.srcRanges, c.DstCounts, nil)
	packed := blocks.Partition{Unit: c.Elem, Ranges: r.srcRanges}
	buf := r.Alloc(packed.Offset(r.all.size))
	copy(packed.Of(buf, r.all.rank), p.Of(c.Dst, r.all.rank))
	r.top.allgather(buf, packed)
	for rank := 0; rank < r.all.size && r.call.Err == nil; rank++ {
		copy(p.Of(c.Dst, rank), packed.Of(buf, rank))
	}
}

// dstPartition divides c.Dst by its counts, or evenly if it has none. The result lasts for the step.
func (r *Runner) dstPartition(c *Call) blocks.Partition {
	if c.DstCounts == nil {
		return blocks.Partition{Unit: len(c.Dst) / r.all.size}
	}
	r.dstRanges = blocks.Ranges(r.dstRanges, c.DstCounts, c.DstDispls)
	return blocks.Partition{Unit: c.Elem, Ranges: r.dstRanges}
}

// srcPartition is dstPartition for c.Src.
func (r *Runner) srcPartition(c *Call) blocks.Partition {
	if c.SrcCounts == nil {
		return blocks.Partition{Unit: len(c.Src) / r.all.size}
	}
	r.srcRanges = blocks.Ranges(r.srcRanges, c.SrcCounts, nil)
	return blocks.Partition{Unit: c.Elem, Ranges: r.srcRanges}
}

// sourceCopy returns c.Src, or a copy if the call would overwrite it.
func (r *Runner) sourceCopy(c *Call) []byte {
	if c.InPlace {
		return append(r.Alloc(len(c.Src))[:0], c.Src...)
	}
	return c.Src
}
