package coll

import "github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"

// Reduce-scatter through leaders: a node reduces its ranks' buffers, the leaders reduce and
// scatter the bundles, and each hands out its own. So a node sends one buffer, not one for each rank.
// A long call goes in rounds, each over a slice of every block, which keeps all the leaders busy.
//
// Applies: in a hierarchy. An operator that does not commute needs each node's ranks
// consecutive, and gains nothing above one round.
// Cost: a copy, two steps on the node, and the group's cost with p the number of nodes, for each
// round. A round takes at most leaderPiece bytes and one element for each rank.

func (h *hierarchy) reduceScatter(dst, src []byte, p blocks.Partition) {
	r := h.run
	rounds := (len(src) + leaderPiece - 1) / leaderPiece
	switch {
	case rounds <= 1 && h.keepsOrder():
		h.reduceScatterByNode(dst, src, p)
	case r.op.Commutative():
		mark := r.used
		for round := 0; round < rounds && r.call.Err == nil; round++ {
			r.used = mark
			slices := h.slicesOf(p, round, rounds)
			n := len(slices.Of(src, h.rank))
			h.reduceScatterByNode(dst[:n], src, slices)
			dst = dst[n:]
		}
	default:
		h.group.reduceScatter(dst, src, p)
	}
}

// reduceScatterByNode takes blocks that may have gaps between them.
func (h *hierarchy) reduceScatterByNode(dst, src []byte, p blocks.Partition) {
	bundles, local := h.bundlesOf(p)
	byNode := h.run.Alloc(bundles.Offset(h.leaders.size))
	h.toNodeOrder(byNode, src, p)
	h.node.reduce(byNode, byNode, 0)
	var bundle []byte
	if h.isLeader() {
		bundle = h.run.Alloc(local.Offset(len(h.local)))
		h.leaders.reduceScatter(bundle, byNode, bundles)
	}
	h.scatterBundle(dst, bundle, local)
}

// slicesOf returns a round's slice of each block of a packed partition. The result lasts until the next call.
func (h *hierarchy) slicesOf(p blocks.Partition, round, rounds int) blocks.Partition {
	elem := h.run.call.Elem
	h.sliceRanges = h.sliceRanges[:0]
	for rank := range h.size {
		first := p.Offset(rank) / elem
		count := p.Offset(rank+1)/elem - first
		h.sliceRanges = append(h.sliceRanges, blocks.Range{Start: first + count*round/rounds, End: first + count*(round+1)/rounds})
	}
	return blocks.Partition{Unit: elem, Ranges: h.sliceRanges}
}
