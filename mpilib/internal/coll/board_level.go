package coll

import (
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/board"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// An all-to-all of long blocks among many ranks would take many posts on a board, and
// is too big for the caches. Messages need no rounds, and may be copied only once.
const pairwiseFrom, pairwiseRanks = 32 << 10, 8

// A boardLevel runs a node's collectives on its board, or by messages where a board does not suit.
// For reductions, a [standIn] must make the same choice.
type boardLevel struct {
	messages *group
	board    *board.Board
}

func newBoardLevel(g *group, memory []byte, parents []uint16) *boardLevel {
	return &boardLevel{g, board.New(memory, g.rank, g.size, parents, &g.run.call, boardCaller{g})}
}

func (b *boardLevel) barrier()                                 { b.board.Barrier() }
func (b *boardLevel) bcast(buf []byte, root int)               { b.board.Bcast(buf, root) }
func (b *boardLevel) gather(dst, src []byte, root int)         { b.board.Gather(dst, src, root) }
func (b *boardLevel) scatter(dst, src []byte, root int)        { b.board.Scatter(dst, src, root) }
func (b *boardLevel) allgather(buf []byte, p blocks.Partition) { b.board.Allgather(buf, p) }

func (b *boardLevel) allreduce(dst, src []byte) {
	if board.IsShort(b.messages.size, src) || b.board.CanReduce() {
		b.board.Allreduce(dst, src)
	} else {
		b.messages.allreduce(dst, src)
	}
}

func (b *boardLevel) reduce(dst, src []byte, root int) {
	if b.board.CanReduce() {
		b.board.Reduce(dst, src, root)
	} else {
		b.messages.reduce(dst, src, root)
	}
}

func (b *boardLevel) scan(dst, src []byte, exclusive bool) {
	if board.IsShort(b.messages.size, src) {
		b.board.Scan(dst, src, exclusive)
	} else {
		b.messages.scan(dst, src, exclusive)
	}
}

func (b *boardLevel) reduceScatter(dst, src []byte, p blocks.Partition) {
	if b.board.CanReduce() {
		b.board.ReduceScatter(dst, src, p)
	} else {
		b.messages.reduceScatter(dst, src, p)
	}
}

func (b *boardLevel) alltoall(dst, src []byte) {
	if size := b.messages.size; size <= pairwiseRanks || len(src) < pairwiseFrom*size {
		b.board.Alltoall(dst, src)
	} else {
		b.messages.alltoall(dst, src)
	}
}

func (b *boardLevel) alltoallv(dst, src []datatype.Buffer) {
	g, record := b.messages, b.board.Share()
	put := func(to int, share []byte) { g.run.putRecord(share, &src[to], record) }
	take := func(from int, share []byte) { g.run.takeRecord(&dst[from], cutRecord(&share, record), g.member(from)) }
	g.exchangeWithRecords(dst, src, record, func() { b.board.SwapShares(put, take) })
}

// boardCaller implements [board.Caller] for the ranks of a node.
type boardCaller struct{ *group }

func (c boardCaller) Await(rank int, w *board.Wait) { c.run.await(c.member(rank), w) }
func (c boardCaller) Wake(rank int)                 { c.run.wakePeer(c.member(rank)) }
func (c boardCaller) Combine(dst, a, b []byte)      { c.run.combine(dst, a, b) }
func (c boardCaller) Alloc(n int) []byte            { return c.run.Alloc(n) }

func (c boardCaller) Refuse(rank int, posted datatype.Type) {
	r := c.run
	r.lockAndFail(errBlockType(c.member(rank), r.all.rank, posted, r.call.Wanted))
}
