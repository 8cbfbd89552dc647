package coll

import (
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"
)

// Leaders exchange buffers in node order: the blocks of node 0's ranks, then those of node 1's,
// and so on. A node's blocks are its bundle. Where each node's ranks are consecutive, that is rank order.

// ranges returns where each node's ranks lie in ranksByNode.
func (h *hierarchy) ranges() []blocks.Range {
	if h.places == nil {
		h.places = make([]blocks.Range, h.nodes)
		for node := range h.places {
			h.places[node] = blocks.Range{Start: h.ranksBefore(node), End: h.ranksBefore(node + 1)}
		}
	}
	return h.places
}

// ranksByNode lists all ranks, those of node 0 first.
func (h *hierarchy) ranksByNode() []int {
	if h.order == nil {
		unfilled := slices.Clone(h.ranges())
		h.order = make([]int, h.ranks)
		for rank := range h.order {
			node := h.nodeOf(rank)
			h.order[unfilled[node].Start] = rank
			unfilled[node].Start++
		}
	}
	return h.order
}

// rankAt returns the rank whose block is at a place in node order.
func (h *hierarchy) rankAt(place int) int {
	if h.consecutive {
		return place
	}
	return h.ranksByNode()[place]
}

// bundlesOf cuts p's blocks, packed in node order, into bundles, and this node's bundle
// into its ranks' blocks. The results last until the next call.
func (h *hierarchy) bundlesOf(p blocks.Partition) (bundles, local blocks.Partition) {
	if p.Ranges == nil {
		return blocks.Partition{Unit: p.Unit, Ranges: h.ranges()}, p
	}
	h.nodeRanges, h.localRanges = h.nodeRanges[:0], h.localRanges[:0]
	end := 0
	for node, places := range h.ranges() {
		start := end
		for place := places.Start; place < places.End; place++ {
			block := p.Ranges[h.rankAt(place)]
			length := block.End - block.Start
			if node == h.leaders.rank {
				h.localRanges = append(h.localRanges, blocks.Range{Start: end - start, End: end - start + length})
			}
			end += length
		}
		h.nodeRanges = append(h.nodeRanges, blocks.Range{Start: start, End: end})
	}
	return blocks.Partition{Unit: p.Unit, Ranges: h.nodeRanges}, blocks.Partition{Unit: p.Unit, Ranges: h.localRanges}
}

// toNodeOrder packs the blocks of buf into byNode.
func (h *hierarchy) toNodeOrder(byNode, buf []byte, p blocks.Partition) {
	for place := range h.size {
		byNode = byNode[copy(byNode, p.Of(buf, h.rankAt(place))):]
	}
}

// toRankOrder is the reverse of toNodeOrder.
func (h *hierarchy) toRankOrder(buf, byNode []byte, p blocks.Partition) {
	for place := range h.size {
		byNode = byNode[copy(p.Of(buf, h.rankAt(place)), byNode):]
	}
}

// nodeGroup returns this node's ranks as a group, for what its level cannot do.
func (h *hierarchy) nodeGroup() group {
	return group{run: h.run, rank: h.localRank, size: len(h.local), members: h.local}
}

// gatherBundle gives the leader its node's bundle. A level gathers only blocks of one length.
func (h *hierarchy) gatherBundle(bundle, own []byte, local blocks.Partition) {
	if local.Ranges == nil {
		h.node.gather(bundle, own, 0)
		return
	}
	node := h.nodeGroup()
	node.gatherDirect(bundle, own, local.Of, 0)
}

// scatterBundle is the reverse of gatherBundle.
func (h *hierarchy) scatterBundle(own, bundle []byte, local blocks.Partition) {
	if local.Ranges == nil {
		h.node.scatter(own, bundle, 0)
		return
	}
	node := h.nodeGroup()
	node.scatterDirect(own, bundle, local.Of, 0)
}
