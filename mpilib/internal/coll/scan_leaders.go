package coll

import "github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"

// Scan through leaders: each node scans its own ranks, the leaders scan the nodes' totals, and
// each rank puts the total of the earlier nodes in front of its own result.
//
// Applies: in a hierarchy where each node's ranks are consecutive. Elsewhere no rank wants a
// node's total, so a short scan collects all the operands, and any other uses the group of all ranks.
// Cost: three steps on the node, and the group's cost with p the number of nodes, for each piece.

const (
	// leaderPiece is how much of a scan or a reduce-scatter is done at a time, which bounds a rank's memory.
	leaderPiece = 1 << 20
	// collectUpTo is the most bytes, of all ranks together, that a scan collects.
	collectUpTo = 16 << 10
)

func (h *hierarchy) scan(dst, src []byte, exclusive bool) {
	switch {
	case h.consecutive:
		h.scanInPieces(dst, src, exclusive)
	case len(src) <= collectUpTo/h.size && h.size >= 2*h.leaders.size: // or else it would save few messages
		h.scanCollected(dst, src, exclusive)
	default:
		h.group.scan(dst, src, exclusive)
	}
}

func (h *hierarchy) scanInPieces(dst, src []byte, exclusive bool) {
	r := h.run
	length, mark := max(leaderPiece/r.call.Elem, 1)*r.call.Elem, r.used
	for at := 0; (at == 0 || at < len(src)) && r.call.Err == nil; at += length {
		r.used = mark
		h.scanByNode(blocks.Clip(dst, at, length), blocks.Clip(src, at, length), exclusive)
	}
}

func (h *hierarchy) scanByNode(dst, src []byte, exclusive bool) {
	// The node's total travels in carry, and the total of the earlier nodes comes back in it.
	local, carry := dst, h.run.Alloc(len(src))
	if exclusive {
		local = h.run.Alloc(len(src)) // dst may be src, which the node's total still needs
	}
	h.node.scan(local, src, exclusive)
	hasLocal := !exclusive || !h.isLeader()

	last := h.local[len(h.local)-1]
	switch {
	case h.rank != last:
	case !exclusive:
		copy(carry, local)
	case hasLocal:
		h.run.combine(carry, local, src)
	default:
		copy(carry, src)
	}
	h.forward(carry, last, h.local[0])
	if h.isLeader() {
		h.leaders.scan(carry, carry, true)
	}

	if h.leaders.rank == 0 {
		if hasLocal {
			blocks.Move(dst, local)
		}
		return
	}
	h.node.bcast(carry, 0)
	if hasLocal {
		h.run.combine(dst, carry, local)
	} else {
		copy(dst, carry)
	}
}

func (h *hierarchy) scanCollected(dst, src []byte, exclusive bool) {
	operands, count := h.allOperands(src, h.allgather), h.rank+1
	if exclusive {
		count = h.rank
	}
	if count == 0 {
		return
	}
	copy(dst, operands[:len(src)])
	for rank := 1; rank < count; rank++ {
		h.run.combine(dst, dst, blocks.At(operands, rank, len(src)))
	}
}
