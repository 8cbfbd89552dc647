package core

import (
	"context"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// Collectives whose counts only the senders know. Each stores its result, in rank
// order, to the memory that room returns once the counts have come.

// AllgatherInto is an Allgatherv of count elements in call.Src.
func (c *Comm) AllgatherInto(ctx context.Context, call *coll.Call, count int, room coll.Room) error {
	return c.inSteps(ctx, &call.Signature, len(call.Src), func(r *coll.Runner) {
		counts := allgatherStep(c, r, count)
		if r.Err() != nil {
			return
		}
		step := *call
		step.Kind = signature.Allgatherv
		step.Dst = room(totalOf(counts))
		step.DstCounts = counts
		r.Step(&step)
	})
}

// GatherInto is a Gatherv of count elements in call.Src. Only the root calls room.
func (c *Comm) GatherInto(ctx context.Context, call *coll.Call, count int, room coll.Room) error {
	return c.inSteps(ctx, &call.Signature, len(call.Src), func(r *coll.Runner) {
		counts := c.gatherCounts(r, count, call.Root)
		if r.Err() != nil {
			return
		}
		step := *call
		step.Kind = signature.Gatherv
		if c.Rank() == int(call.Root) {
			step.Dst = room(totalOf(counts))
			step.DstCounts = counts
		}
		r.Step(&step)
	})
}

// gatherCounts is a step that returns every rank's count on root, in memory that lasts until the collective ends.
func (c *Comm) gatherCounts(r *coll.Runner, count int, root int32) []int {
	const word = int(unsafe.Sizeof(count))
	step := coll.Call{Elem: word, Src: r.Alloc(word)}
	step.Signature = signature.Signature{Kind: signature.Gather, Root: root, Bytes: int64(word)}
	datatype.ElementsOf[int](step.Src)[0] = count
	if c.Rank() == int(root) {
		step.Dst = r.Alloc(c.Size() * word)
	}
	r.Step(&step)
	return datatype.ElementsOf[int](step.Dst)
}

// AlltoallInto sends src(i) to each rank i, and returns how many elements each rank sent here.
func (c *Comm) AlltoallInto(ctx context.Context, call *coll.Call, src func(rank int) coll.Block, room coll.Room) (counts []int, err error) {
	bytes := 0
	for rank := range c.Size() {
		bytes += len(src(rank).Bytes)
	}
	err = c.inSteps(ctx, &call.Signature, bytes, func(r *coll.Runner) {
		counts = r.AlltoallCounted(call.Elem, src, room)
	})
	return counts, err
}

// AlltoallSparseInto sends the blocks of src, which are not empty and have a rank each, and returns those that came.
func (c *Comm) AlltoallSparseInto(ctx context.Context, call *coll.Call, src []coll.Block, room coll.Room) (received []coll.Block, err error) {
	bytes := 0
	for _, b := range src {
		bytes += len(b.Bytes)
	}
	err = c.inSteps(ctx, &call.Signature, bytes, func(r *coll.Runner) {
		received = r.AlltoallSparse(call.Elem, src, room)
	})
	return received, err
}

func totalOf(counts []int) int {
	total := 0
	for _, n := range counts {
		total += n
	}
	return total
}
