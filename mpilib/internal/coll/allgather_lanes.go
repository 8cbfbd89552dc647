package coll

import "github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"

// Allgather in lanes: the ranks that have the same place on their nodes form a ring. While a block
// travels on, its holder shares it with its own node. Each block enters a node once, as it does
// through leaders, but all ranks share the network's work, and the node's copies overlap with it.
//
// Applies: in a hierarchy whose nodes have equal runs of ranks, from ringFrom bytes a rank.
// Cost: (nodes-1)·α + nβ·(nodes-1)/p on each rank, and an allgather on the node for each node.

func (h *hierarchy) hasLanes() bool { return h.consecutive && h.nodes*h.mostLocal == h.size }

func (h *hierarchy) allgatherLanes(buf []byte, p blocks.Partition) {
	lanes := len(h.local)
	for step := range h.nodes {
		held := h.ahead(-step * lanes)
		if step < h.nodes-1 {
			h.recv(p.Of(buf, h.ahead(-(step+1)*lanes)), h.ahead(-lanes))
			h.send(p.Of(buf, held), h.ahead(lanes))
		}
		h.run.beside(func() { h.shareBundle(buf, p, held-h.localRank) })
		h.wait()
	}
}

// shareBundle gives each rank of this node the blocks of the node whose lowest rank is first.
func (h *hierarchy) shareBundle(buf []byte, p blocks.Partition, first int) {
	end := first + len(h.local)
	local := p
	if p.Ranges != nil {
		h.localRanges = h.localRanges[:0]
		start := p.Ranges[first].Start
		for _, r := range p.Ranges[first:end] {
			h.localRanges = append(h.localRanges, blocks.Range{Start: r.Start - start, End: r.End - start})
		}
		local.Ranges = h.localRanges
	}
	h.node.allgather(buf[p.Offset(first):p.Offset(end)], local)
}
