package coll

import (
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/board"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// The ranks of a node get a board in three exchanges: the first rank's offer, their
// replies, and its verdict. All go to or from that rank, so that no other link is made.

// What an offer or a verdict says.
const (
	noSharing = iota // the first rank has no shared memory
	noBoard
	flatBoard
	treeBoard
)

type boardOffer struct{ kind, ticket uint64 }

type boardReply struct {
	mapped uint32 // 1 or 0
	place  board.Place
}

// Locate says where the calling rank, which has that number on its node, may run.
// Tests replace it to describe a larger machine.
var Locate = func(int) board.Place { return processPlace() }

// NoteLargeBoard hears from each rank that gets a board with enough ranks for a tree.
// Tests replace it, since no result shows whether there is one.
var NoteLargeBoard = func(*board.Board) {}

// mapBoard returns the same kind of level on every rank of g. The ranks get a
// board only if each uses fewer than limit others, and then its memory too.
func (g *group) mapBoard(limit int) (level, *boardMemory) {
	if g.size == 1 || g.size > board.MaxRanks {
		return boardless{g}, nil
	}
	memory, kind := g.offerBoard(limit)
	var parents []uint16
	if kind == flatBoard {
		kind, parents = g.settleBoard(memory != nil)
	}
	if kind >= flatBoard && g.run.Err() == nil {
		made := newBoardLevel(g, memory.Bytes, parents)
		if g.size > board.MaxFlatRanks {
			NoteLargeBoard(made.board)
		}
		return made, memory
	}
	g.run.sequence.table.boards.discard(memory)
	if kind == noSharing {
		return boardless{g}, nil
	}
	return standIn{g}, nil
}

// offerBoard returns what the first rank has offered, and this rank's mapping of it or nil.
func (g *group) offerBoard(limit int) (*boardMemory, int) {
	r, size := g.run, board.Size(g.size)
	pool, maker := &r.sequence.table.boards, r.comm.Peer(g.member(0))
	var memory *boardMemory
	offer := make([]boardOffer, 1)
	if g.rank == 0 && r.e.SharesMemory() {
		memory = pool.get(limit, maker,
			func(s *engine.Segment) bool { return len(s.Bytes) == size && board.Reclaim(s.Bytes, g.size) },
			func() (*engine.Segment, error) { return r.e.NewSegment(size) })
		offer[0].kind = noBoard
		if memory != nil {
			offer[0] = boardOffer{flatBoard, memory.Ticket}
		}
	}
	g.bcastDirect(datatype.BytesOf(offer))
	if g.rank != 0 && offer[0].kind == flatBoard && r.Err() == nil {
		memory = pool.get(limit, maker,
			func(s *engine.Segment) bool { return s.Ticket == offer[0].ticket },
			func() (*engine.Segment, error) { return r.e.OpenSegment(r.ctx, maker, offer[0].ticket) })
	}
	if memory != nil && len(memory.Bytes) < size {
		pool.discard(memory)
		memory = nil
	}
	return memory, int(offer[0].kind)
}

// settleBoard returns the verdict, and the ranks' parents if it is a tree.
func (g *group) settleBoard(mapped bool) (int, []uint16) {
	reply := make([]boardReply, 1)
	if mapped {
		reply[0].mapped = 1
	}
	verdict := make([]uint16, 1) // its kind, and room for the parents
	if g.size > board.MaxFlatRanks {
		reply[0].place = Locate(g.rank)
		verdict = make([]uint16, 1+g.size)
	}
	var replies []boardReply
	if g.rank == 0 {
		replies = make([]boardReply, g.size)
	}
	own := datatype.BytesOf(reply)
	g.gatherDirect(datatype.BytesOf(replies), own, blocks.Partition{Unit: len(own)}.Of, 0)
	if g.rank == 0 {
		kind, parents := judgeReplies(replies)
		verdict[0] = kind
		copy(verdict[1:], parents)
	}
	g.bcastDirect(datatype.BytesOf(verdict))
	if verdict[0] != treeBoard {
		return int(verdict[0]), nil
	}
	return treeBoard, verdict[1:]
}

func judgeReplies(replies []boardReply) (kind uint16, parents []uint16) {
	if slices.ContainsFunc(replies, func(r boardReply) bool { return r.mapped == 0 }) {
		return noBoard, nil
	}
	places := make([]board.Place, len(replies))
	for rank, reply := range replies {
		places[rank] = reply.place
	}
	parents = board.Parents(places)
	if parents == nil {
		return flatBoard, nil
	}
	return treeBoard, parents
}
