package coll

import "github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"

// Gather and scatter through leaders: a node's blocks cross the network in one message. The
// root leads its own node, so that no other rank needs room for all the blocks.
//
// Applies: in a hierarchy, below directFrom bytes a rank. Longer blocks go straight to their
// ranks, since a bundle would save no traffic.
// Cost: a step on the node, and nodes-1 messages in all. A leader holds its node's bundle, and
// in a binomial tree those below it. The root copies its buffer unless it is in node order.
// No other rank makes a list of the ranks or the nodes.

func (h *hierarchy) gather(dst, src []byte, root int) {
	if len(src) >= directFrom {
		h.group.gather(dst, src, root)
		return
	}
	leader := h.localLeader(root)
	if h.localRank != leader {
		h.node.gather(nil, src, leader)
		return
	}
	p := blocks.Partition{Unit: len(src)}
	bundles := packing{p.Unit, h.placement}
	leaders := h.leadersWith(root)
	if h.rank != root {
		bundle := h.run.Alloc(len(h.local) * len(src))
		h.node.gather(bundle, src, leader)
		leaders.gatherBlocks(nil, bundle, bundles, h.nodeOf(root))
		return
	}
	byNode := dst
	if !h.consecutive {
		byNode = h.run.Alloc(len(dst))
	}
	bundle := bundles.of(byNode, leaders.rank)
	h.node.gather(bundle, src, leader)
	leaders.gatherBlocks(byNode, bundle, bundles, leaders.rank)
	if !h.consecutive {
		h.toRankOrder(dst, byNode, p)
	}
}

func (h *hierarchy) scatter(dst, src []byte, root int) {
	if len(dst) >= directFrom {
		h.group.scatter(dst, src, root)
		return
	}
	leader := h.localLeader(root)
	if h.localRank != leader {
		h.node.scatter(dst, nil, leader)
		return
	}
	p := blocks.Partition{Unit: len(dst)}
	bundles := packing{p.Unit, h.placement}
	leaders := h.leadersWith(root)
	if h.rank != root {
		bundle := h.run.Alloc(len(h.local) * len(dst))
		leaders.scatterBlocks(bundle, nil, bundles, h.nodeOf(root))
		h.node.scatter(dst, bundle, leader)
		return
	}
	byNode := src
	if !h.consecutive {
		byNode = h.run.Alloc(len(src))
		h.toNodeOrder(byNode, src, p)
	}
	bundle := bundles.of(byNode, leaders.rank)
	leaders.scatterBlocks(bundle, byNode, bundles, leaders.rank)
	h.node.scatter(p.Of(bundle, leader), bundle, leader)
	blocks.Move(dst, p.Of(src, root)) // and not from the copy: in place, dst may be read-only
}

// localLeader returns the rank, in this node's level, that leads the node in a call with that root.
func (h *hierarchy) localLeader(root int) int {
	if h.nodeOf(root) != h.leaders.rank {
		return 0
	}
	return h.localRankOf(root)
}

// leadersWith returns the leaders, with root in the place of its node's.
func (h *hierarchy) leadersWith(root int) group {
	leaders := h.leaders
	leaders.deputy = root
	leaders.deputysNode = h.nodeOf(root)
	return leaders
}
