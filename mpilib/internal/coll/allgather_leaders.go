package coll

import "github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"

// Allgather through leaders: a leader collects its node's blocks, gets the other nodes' from
// their leaders, and broadcasts them all. So each block enters a node once.
//
// Applies: in a hierarchy, to blocks of any lengths that do not go in lanes.
// Cost: two steps on the node, and the group's cost with p the number of nodes. Unless the buffer is
// in node order, a leader copies it or, from ringFrom bytes a rank, passes on each block by itself.

func (h *hierarchy) allgather(buf []byte, p blocks.Partition) {
	long := len(buf)/h.size >= ringFrom
	if long && h.hasLanes() {
		h.allgatherLanes(buf, p)
		return
	}
	if h.consecutive || !long {
		h.allgatherBundles(buf, p)
	} else {
		h.allgatherBlocks(buf, p)
	}
	h.node.bcast(buf, 0)
}

// allgatherBundles fills each leader's buf.
func (h *hierarchy) allgatherBundles(buf []byte, p blocks.Partition) {
	bundles, local := h.bundlesOf(p)
	if !h.isLeader() {
		h.gatherBundle(nil, p.Of(buf, h.rank), local)
		return
	}
	byNode := buf
	if !h.consecutive {
		byNode = h.run.Alloc(len(buf))
	}
	h.gatherBundle(bundles.Of(byNode, h.leaders.rank), p.Of(buf, h.rank), local)
	h.leaders.allgather(byNode, bundles)
	if !h.consecutive {
		h.toRankOrder(buf, byNode, p)
	}
}

// allgatherBlocks does the same round a ring of the leaders, with no copy.
func (h *hierarchy) allgatherBlocks(buf []byte, p blocks.Partition) {
	if !h.isLeader() {
		h.sendAndWait(p.Of(buf, h.rank), h.local[0])
		return
	}
	for _, rank := range h.local[1:] {
		h.recv(p.Of(buf, rank), rank)
	}
	h.wait()
	leaders, order := &h.leaders, h.ranksByNode()
	for step := range leaders.size - 1 {
		in, out := h.ranges()[leaders.ahead(-step-1)], h.ranges()[leaders.ahead(-step)]
		for _, rank := range order[in.Start:in.End] {
			leaders.recv(p.Of(buf, rank), leaders.ahead(-1))
		}
		for _, rank := range order[out.Start:out.End] {
			leaders.send(p.Of(buf, rank), leaders.ahead(1))
		}
		leaders.wait()
	}
}
