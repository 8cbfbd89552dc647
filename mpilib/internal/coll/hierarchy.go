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

// A root goes through its leader, so that only leaders connect to other nodes.
func (h *hierarchy) bcast(buf []byte, root int) {
	node := h.nodeOf(root)
	if node == h.leaders.rank && h.firstRanks[node] != root {
		h.node.bcast(buf, h.localRankOf(root))
		if h.leads() {
			h.leaders.bcast(buf, node)
		}
		return
	}
	if h.leads() {
		h.leaders.bcast(buf, node)
	}
	h.node.bcast(buf, 0)
}

func (h *hierarchy) reduce(dst, src []byte, root int) {
	if !h.keepsOrder() {
		h.team.reduce(dst, src, root)
		return
	}
	node, total := h.nodeOf(root), dst
	if h.leads() && h.rank != root {
		total = h.lane.alloc(len(src))
	}
	h.node.reduce(total, src, 0)
	if h.leads() {
		h.leaders.reduce(total, total, node)
	}
	h.hand(total, h.firstRanks[node], root)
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
