package mpi

import (
	"context"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// AppendGather appends every rank's src to root's dst, in rank order, and returns
// the extended slice. The ranks' lengths may differ. On the other ranks, and on an
// error, it returns dst.
func AppendGather[T any](ctx context.Context, c *Comm, dst, src []T, root int) ([]T, error) {
	k := describe(new(collective), c, signature.AppendGather, nil, src).root(root)
	if err := k.refusal(); err != nil {
		return dst, err
	}
	result := extension[T]{dst}
	if err := c.core().GatherInto(ctx, &k.Call, len(src), result.grow); err != nil {
		return dst, k.result(err)
	}
	return result.all, nil
}

// AppendAllgather appends every rank's src to dst, in rank order, and returns
// the extended slice. The ranks' lengths may differ. On an error it returns dst.
func AppendAllgather[T any](ctx context.Context, c *Comm, dst, src []T) ([]T, error) {
	k := describe(new(collective), c, signature.AppendAllgather, nil, src)
	if err := k.refusal(); err != nil {
		return dst, err
	}
	result := extension[T]{dst}
	if err := c.core().AllgatherInto(ctx, &k.Call, len(src), result.grow); err != nil {
		return dst, k.result(err)
	}
	return result.all, nil
}

// AppendAlltoall sends src[r], of any length, to each rank r. It appends what the
// ranks have sent here to dst, in rank order, and returns the extended slice and
// how many elements came from each rank. On an error it returns dst and no counts.
//
// The blocks of src may overlap each other and dst. If one lies in dst's spare
// capacity, the result goes to a new array, so src never changes.
//
// Its cost grows with c.Size(). If each rank sends to only a few of many, use
// [AppendAlltoallSparse].
func AppendAlltoall[T any](ctx context.Context, c *Comm, dst []T, src [][]T) (extended []T, counts []int, err error) {
	k := describe[T](new(collective), c, signature.AppendAlltoall, nil, nil)
	if c != nil && len(src) != c.Size() {
		k.invalid("src has %d blocks, but there are %d ranks", len(src), c.Size())
	}
	if err := k.refusal(); err != nil {
		return dst, nil, err
	}
	result := extension[T]{dst}
	for _, block := range src {
		result.avoid(block)
	}
	outgoing := func(rank int) coll.Block { return blockFor(rank, src[rank]) }
	counts, err = c.core().AlltoallInto(ctx, &k.Call, outgoing, result.grow)
	if err != nil {
		return dst, nil, k.result(err)
	}
	return result.all, counts, nil
}

// AppendAlltoallSparse is [AppendAlltoall] for ranks that each send to a few others,
// and need not know who sends to them. It sends src[r] to each rank r in the map.
// It costs a round trip to each of those and a barrier, and nothing for each other rank.
//
// Every rank must call it, even with nothing to send. An empty block is not sent,
// so a map can be emptied and used again, and neither is one for [NoRank].
//
// It appends what comes to dst in rank order, so the result does not depend on
// timing. senders gives the Source and Count of each block, in that order; their
// Tag is [AnyTag]. On an error it returns dst and no senders.
func AppendAlltoallSparse[T any](ctx context.Context, c *Comm, dst []T, src map[int][]T) (extended []T, senders []Status, err error) {
	k := describe[T](new(collective), c, signature.AppendAlltoallSparse, nil, nil)
	result := extension[T]{dst}
	outgoing := make([]coll.Block, 0, len(src))
	for rank, block := range src {
		result.avoid(block)
		if rank == NoRank {
			continue
		}
		if c != nil && k.err == nil {
			k.err = c.checkRank("a key of src", rank)
		}
		if len(block) > 0 {
			outgoing = append(outgoing, blockFor(rank, block))
		}
	}
	if err := k.refusal(); err != nil {
		return dst, nil, err
	}
	received, err := c.core().AlltoallSparseInto(ctx, &k.Call, outgoing, result.grow)
	if err != nil {
		return dst, nil, k.result(err)
	}
	senders = make([]Status, len(received))
	for i, block := range received {
		senders[i] = Status{Source: block.Rank, Tag: AnyTag, Count: block.Count}
	}
	return result.all, senders, nil
}

func blockFor[T any](rank int, elements []T) coll.Block {
	return coll.Block{Rank: rank, Count: len(elements), Bytes: datatype.BytesOf(elements)}
}

// An extension is a slice that a collective appends to, once it knows how much.
type extension[T any] struct{ all []T }

// grow adds n elements, and returns their memory.
func (e *extension[T]) grow(n int) []byte {
	start := len(e.all)
	e.all = slices.Grow(e.all, n)[:start+n]
	return datatype.BytesOf(e.all[start:])
}

// avoid keeps grow from returning the memory of block, which is still to be sent.
func (e *extension[T]) avoid(block []T) {
	spare := e.all[len(e.all):cap(e.all)]
	if datatype.Overlap(datatype.BytesOf(spare), datatype.BytesOf(block)) {
		e.all = slices.Clip(e.all)
	}
}
