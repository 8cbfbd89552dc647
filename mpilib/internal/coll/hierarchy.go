package coll

// Hierarchical collectives: the ranks of a node meet on its board, one leader
// from each node takes part in the collective between nodes, and the board
// spreads the result.
//
// Applies: to a communicator on several nodes, some with more than one rank.
// Scans, reduce-scatters, gathers and scatters use the embedded team of all
// ranks, and so does an operator that does not commute unless each node's
// ranks are consecutive.
// Cost: two steps on the board, and the team's cost with p the number of nodes.

type hierarchy struct {
	*team
	*placement
	node    level
	leaders team
}

func (h *hierarchy) leads() bool { return h.localRank == 0 }

func (h *hierarchy) keepsOrder() bool { return h.consecutive || h.lane.op.Commutative() }

func (h *hierarchy) barrier() {
	h.node.gather(nil, nil, 0)
	if h.leads() {
		h.leaders.barrier()
	}
	h.node.bcast(nil, 0)
}

// appoint lets root stand in for its node's leader until dismiss, which saves a
// step. It returns root's node, and the local rank that now leads this one.
func (h *hierarchy) appoint(root int) (node, leader int) {
	node = h.nodeOf(root)
	h.leaders.members[node] = root
	if node == h.leaders.rank {
		leader = h.localRankOf(root)
	}
	return node, leader
}

func (h *hierarchy) dismiss(node int) { h.leaders.members[node] = h.firstRanks[node] }

func (h *hierarchy) bcast(buf []byte, root int) {
	node, leader := h.appoint(root)
	if h.localRank == leader {
		h.leaders.bcast(buf, node)
	}
	h.node.bcast(buf, leader)
	h.dismiss(node)
}

func (h *hierarchy) reduce(dst, src []byte, root int) {
	if !h.keepsOrder() {
		h.team.reduce(dst, src, root)
		return
	}
	node, leader := h.appoint(root)
	if h.localRank == leader && h.rank != root {
		dst = h.lane.alloc(len(src))
	}
	h.node.reduce(dst, src, leader)
	if h.localRank == leader {
		h.leaders.reduce(dst, dst, node)
	}
	h.dismiss(node)
}

func (h *hierarchy) allreduce(dst, src []byte) {
	if !h.keepsOrder() {
		h.team.allreduce(dst, src)
		return
	}
	h.node.reduce(dst, src, 0)
	if h.leads() {
		h.leaders.allreduce(dst, dst)
	}
	h.node.bcast(dst, 0)
}

func (h *hierarchy) allgather(buf []byte, p parts) {
	if p.starts != nil {
		h.team.allgather(buf, p)
		return
	}
	byNode, nodes := buf, parts{unit: p.unit, starts: h.starts}
	if h.leads() && !h.consecutive {
		byNode = h.lane.alloc(len(buf))
	}
	h.node.gather(nodes.of(byNode, h.leaders.rank), p.of(buf, h.rank), 0)
	if h.leads() {
		h.leaders.allgather(byNode, nodes)
		if !h.consecutive {
			for i, rank := range h.ranksByNode() {
				copy(p.of(buf, rank), p.of(byNode, i))
			}
		}
	}
	h.node.bcast(buf, 0)
}
