package coll

import (
	"encoding/binary"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// organise chooses the levels for c. It is collective over the ranks of each node.
func (l *Lane) organise(c *Call) {
	if l.starred == starCalls || !l.suitsStar(c) {
		l.settled = true
		l.arrange(l.lastingLevel)
	} else if l.starred++; l.top == nil {
		l.arrange(func(neighbours *team) level { return star{neighbours} })
	}
}

func (l *Lane) lastingLevel(neighbours *team) level {
	if l.segment = l.share(neighbours); l.segment == nil {
		return boardless{neighbours}
	}
	return newBoard(neighbours, l.segment.Bytes)
}

// arrange sets the lane's top level, given how to make that of its node.
func (l *Lane) arrange(nodeLevel func(neighbours *team) level) {
	p := newPlacement(l.all.rank, l.all.size, l.hostOf)
	if p.mostLocal == 1 && !l.settled && l.all.size >= circleFrom && l.all.size <= circleUpTo {
		l.top = circle{&l.all}
		return
	}
	if p.mostLocal == 1 {
		l.top, l.settled = &l.all, true
		return
	}
	node := nodeLevel(&team{lane: l, rank: p.localRank, size: len(p.local), members: p.local})
	if len(p.firstRanks) == 1 {
		l.top = node
		return
	}
	l.top = &hierarchy{team: &l.all, placement: p, node: node, leaders: team{
		lane: l, rank: p.nodeOf(l.all.rank), size: len(p.firstRanks), members: p.firstRanks,
	}}
}

// hostOf returns a number that is equal for ranks that share a node. Ranks of
// different jobs never count as neighbours, since only a job's own ranks know
// its placement and all members must reach the same answer.
func (l *Lane) hostOf(rank int) int {
	if l.spansJobs {
		return rank
	}
	return l.auditor.job.NodeOf(l.comm.Peer(rank))
}

// share returns memory for a board on every rank of t, or nil on every rank.
// Only the first rank is spoken to, so that no other connection is opened.
func (l *Lane) share(t *team) *engine.Segment {
	if t.size == 1 || t.size > maxPost/minShare {
		return nil
	}
	var segment *engine.Segment
	offer, opened := make([]byte, 9), make([]byte, t.size) // an offer is a flag and a ticket
	if t.rank == 0 {
		// Without a segment, for whatever reason, the ranks use messages.
		if segment, _ = l.e.NewSegment(boardSize(t.size)); segment != nil {
			offer = binary.LittleEndian.AppendUint64([]byte{1}, segment.Ticket)
		}
	}
	t.tellAll(offer)
	if offer[0] == 0 {
		return nil
	}
	if t.rank != 0 && l.err == nil {
		segment, _ = l.e.OpenSegment(l.ctx, l.comm.Peer(t.member(0)), binary.LittleEndian.Uint64(offer[1:]))
	}
	if segment != nil && len(segment.Bytes) >= boardSize(t.size) {
		opened[t.rank] = 1
	}
	t.gatherDirect(opened, block(opened, t.rank, 1), parts{unit: 1}, 0)
	verdict := []byte{slices.Min(opened)}
	t.tellAll(verdict)
	if segment != nil && (verdict[0] == 0 || l.err != nil) {
		segment.Close()
		return nil
	}
	return segment
}

// tellAll sends buf from the first rank straight to each of the others.
func (t *team) tellAll(buf []byte) {
	if t.rank != 0 {
		t.get(buf, 0)
		return
	}
	t.eachPeer(func(to, _ int) { t.send(buf, to) })
}
