package coll

import (
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// Counted all-to-all: an all-to-all tells each rank its counts, and the blocks
// then go straight to their places. Both ends know which are empty, and skip them.
//
// Applies: to AppendAlltoall.
// Cost: an all-to-all of one word, and kα + nβ for k blocks that are not empty.

// A Block is what passes between this rank and another, where only the sender knows how much.
type Block struct {
	Rank  int
	Count int // of elements, which Bytes cannot tell if they have no size
	Bytes []byte
}

// A Room returns the memory for a result, once the number of its elements is known.
type Room = func(total int) []byte

// AlltoallCounted sends src(i) to each rank i. It stores what comes, in rank order, to
// the memory that room returns, and returns how many elements of elem bytes each rank sent.
func (r *Runner) AlltoallCounted(elem int, src func(rank int) Block, room Room) []int {
	g := &r.all
	counts := r.swapCounts(src)
	if r.Err() != nil {
		return nil
	}
	r.dstRanges = blocks.Ranges(r.dstRanges, counts, nil)
	parts := blocks.Partition{Unit: elem, Ranges: r.dstRanges}
	dst := room(r.dstRanges[g.size-1].End)
	copy(parts.Of(dst, g.rank), src(g.rank).Bytes)
	g.eachPeer(func(to, from int) {
		if in := parts.Of(dst, from); len(in) > 0 {
			g.recv(in, from)
		}
		if out := src(to).Bytes; len(out) > 0 {
			g.send(out, to)
		}
	})
	return counts
}

// swapCounts returns the count of the block that each rank has for this one.
func (r *Runner) swapCounts(src func(rank int) Block) []int {
	const word = int(unsafe.Sizeof(0))
	incoming := make([]int, r.all.size)
	step := Call{Elem: word, Dst: datatype.BytesOf(incoming), Src: r.Alloc(r.all.size * word)}
	step.Kind, step.Bytes = signature.Alltoall, int64(word)
	outgoing := datatype.ElementsOf[int](step.Src)
	for rank := range outgoing {
		outgoing[rank] = src(rank).Count
	}
	r.Step(&step)
	return incoming
}
