package coll

import "github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"

// Hierarchical collectives: the ranks of a node work on its board, one leader
// from each node takes part in the collective between nodes, and the board
// spreads the result.
//
// Applies: to a communicator on several nodes, some with more than one rank.
// An operator that does not commute uses the embedded group of all ranks, unless
// each node's ranks are consecutive. The files named *_leaders.go have the
// collectives in which ranks get different data or give different blocks.
// Cost: two steps on the board, and the group's cost with p the number of nodes.

type hierarchy struct {
	*group
	*placement
	node    level
	leaders group

	// Made on first use, by collectives whose data grows with the communicator too.
	places []blocks.Range
	order  []int

	// Memory that is kept from call to call.
	nodeRanges, localRanges, sliceRanges []blocks.Range
	unread, bundles                      [][]byte // records: see alltoall_uneven_relays.go
}

func (h *hierarchy) isLeader() bool { return h.localRank == 0 }

func (h *hierarchy) keepsOrder() bool { return h.consecutive || h.run.op.Commutative() }

func (h *hierarchy) barrier() {
	h.node.gather(nil, nil, 0)
	if h.isLeader() {
		h.leaders.barrier()
	}
	h.node.bcast(nil, 0)
}

// A root goes through its leader, so that only leaders connect to other nodes.
func (h *hierarchy) bcast(buf []byte, root int) {
	node := h.nodeOf(root)
	if node == h.leaders.rank && h.firstRank(node) != root {
		h.node.bcast(buf, h.localRankOf(root))
		if h.isLeader() {
			h.leaders.bcast(buf, node)
		}
		return
	}
	if h.isLeader() {
		h.leaders.bcast(buf, node)
	}
	h.node.bcast(buf, 0)
}

func (h *hierarchy) reduce(dst, src []byte, root int) {
	if !h.keepsOrder() {
		h.group.reduce(dst, src, root)
		return
	}
	node, total := h.nodeOf(root), dst
	if h.isLeader() && h.rank != root {
		total = h.run.Alloc(len(src))
	}
	h.node.reduce(total, src, 0)
	if h.isLeader() {
		h.leaders.reduce(total, total, node)
	}
	h.forward(total, h.firstRank(node), root)
}

func (h *hierarchy) allreduce(dst, src []byte) {
	if !h.keepsOrder() {
		h.group.allreduce(dst, src)
		return
	}
	h.node.reduce(dst, src, 0)
	if h.isLeader() {
		h.leaders.allreduce(dst, dst)
	}
	h.node.bcast(dst, 0)
}
