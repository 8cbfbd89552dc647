package coll

import "math/bits"

// A communicator that was refused a board asks again after busyCalls calls, and whenever their number has doubled.
const busyCalls = 64

// updateLevels chooses the levels for c, if they may yet change.
func (r *Runner) updateLevels(c *Call) {
	if (!r.final || r.standInCalls > 0) && c.usesLevels() {
		r.chooseLevels(c)
	}
}

// chooseLevels sets the levels on which c will run. It is collective over the ranks of each node.
func (r *Runner) chooseLevels(c *Call) {
	if r.standInCalls > 0 {
		r.standInCalls++
		if r.standInCalls >= busyCalls && bits.OnesCount(r.standInCalls) == 1 {
			r.arrange(r.finalNodeLevel)
		}
		return
	}
	if r.starCalls == maxStarCalls || !r.suitsStar(c) {
		r.final = true
		r.arrange(r.finalNodeLevel)
		return
	}
	r.starCalls++
	if r.top == nil {
		r.arrange(func(node *group) level { return star{node} })
	}
}

func (r *Runner) finalNodeLevel(node *group) level {
	limit := maxFirstAsked
	if r.standInCalls > 0 {
		limit = maxBoards
	}
	chosen, memory := node.mapBoard(limit)
	if _, refused := chosen.(standIn); refused {
		r.standInCalls = max(r.standInCalls, 1)
		return chosen
	}
	r.standInCalls = 0
	if memory == nil {
		return chosen
	}
	r.boardMemory = memory
	r.e.Lock()
	r.sequence.table.withBoard[r.sequence] = struct{}{}
	r.e.Unlock()
	return chosen
}

// arrange sets the top level, given how to make that of this rank's node.
func (r *Runner) arrange(nodeLevel func(node *group) level) {
	r.shared.once.Do(func() { r.shared.placement = r.place() })
	p := r.shared.placement
	if p.mostLocal == 1 && !r.final && r.all.size >= minRingRanks && r.all.size <= maxRingRanks {
		r.top = ring{&r.all}
		return
	}
	if p.mostLocal == 1 {
		r.top = &r.all
		r.final = true
		return
	}
	node := nodeLevel(&group{run: r, rank: p.localRank, size: len(p.local), members: p.local})
	if p.nodes == 1 {
		r.top = node
		return
	}
	r.top = &hierarchy{group: &r.all, placement: p, node: node, leaders: group{
		run: r, rank: p.nodeOf(r.all.rank), size: p.nodes, leadersOf: p,
	}}
}

func (r *Runner) place() *placement {
	if r.comm.IsWholeJob() {
		if p := placeJob(r.all.rank, r.sequence.table.layout); p != nil {
			return p
		}
	}
	return placeRanks(r.all.rank, r.all.size, r.hosts()).compact(r.all.rank)
}

// hosts returns a function that is equal for ranks that share a node. Ranks of
// different jobs never count as neighbours, since only a job's own ranks know
// its placement and all members must reach the same answer.
// The function does not refer to r, or a duplicate would keep r's communicator in memory.
func (r *Runner) hosts() func(rank int) int {
	if r.sequence.log.SpansJobs() {
		return func(rank int) int { return rank }
	}
	layout, peers := r.sequence.table.layout, r.comm.Peers()
	return func(rank int) int { return layout.NodeOf(int(peers.At(rank))) }
}
