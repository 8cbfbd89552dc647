package coll

import "github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"

// All-to-all through leaders: a leader collects its node's blocks and sends one
// message to each other node, in place of one for each pair of ranks.
//
// Applies: in a hierarchy, up to bundleUpTo bytes a block, while a leader need
// not hold more than bundleMemory bytes at a time.
// Cost: (nodes-1)·α, and six copies of the node's data by its leader.

const (
	bundleUpTo   = 4 << 10
	bundleMemory = 2 << 20
)

func (h *hierarchy) alltoall(dst, src []byte) {
	n := len(src) / h.size
	if n > bundleUpTo || len(src) > bundleMemory/h.mostLocal {
		h.group.alltoall(dst, src)
		return
	}
	if !h.isLeader() {
		h.node.gather(nil, src, 0)
		h.node.scatter(dst, nil, 0)
		return
	}
	local, order := len(h.local), h.ranksByNode()
	a, b := h.run.Alloc(local*len(src)), h.run.Alloc(local*len(src))
	h.node.gather(a, src, 0)

	// Outgoing blocks are ordered by receiver, then sender.
	for place, to := range order {
		for from := range local {
			copy(blocks.At(b, place*local+from, n), blocks.At(a, from*h.size+to, n))
		}
	}
	bundles := blocks.Partition{Unit: local * n, Ranges: h.ranges()}
	h.leaders.alltoallDirect(a, b, bundles, bundles)
	for node := range h.leaders.size {
		bundle, senders := bundles.Of(a, node), order[h.ranges()[node].Start:h.ranges()[node].End]
		for to := range local {
			for i, from := range senders {
				copy(blocks.At(b, to*h.size+from, n), blocks.At(bundle, to*len(senders)+i, n))
			}
		}
	}
	h.node.scatter(dst, b, 0)
}
