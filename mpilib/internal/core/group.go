package core

import "slices"

// A Group is an ordered set of processes. It never changes. The zero Group is empty.
type Group struct {
	peers    []int32 // by rank; nil for a whole job
	wholeJob int     // the size of this process's job, if the group is all its ranks in order; otherwise 0
	self     int32   // this process, whether or not it is a member
	owner    int
}

// Owner returns a number that is the binding's to use. A group that is made from g gets g's.
func (g Group) Owner() int { return g.owner }

// OwnedBy returns g with another owner.
func (g Group) OwnedBy(owner int) Group {
	g.owner = owner
	return g
}

// Group returns c's processes in rank order.
func (c *Comm) Group() Group {
	g := Group{peers: c.p2p.Peers(), self: int32(c.p2p.Peer(c.Rank()))}
	if g.peers == nil {
		g.wholeJob = c.Size()
	}
	return g
}

// with returns the group of other processes that has g's owner.
func (g Group) with(peers []int32) Group { return Group{peers: peers, self: g.self, owner: g.owner} }

func (g Group) peer(rank int) int32 {
	if rank >= 0 && rank < g.wholeJob {
		return int32(rank)
	}
	return g.peers[rank]
}

// list returns each rank's peer index. The caller must not change the result.
func (g Group) list() []int32 {
	if g.wholeJob == 0 {
		return g.peers
	}
	peers := make([]int32, g.wholeJob)
	for rank := range peers {
		peers[rank] = int32(rank)
	}
	return peers
}

// Size returns the number of processes in g.
func (g Group) Size() int { return g.wholeJob + len(g.peers) }

// Rank returns this process's rank in g, or NoRank.
func (g Group) Rank() int {
	if g.wholeJob > 0 {
		return int(g.self)
	}
	if rank := slices.Index(g.peers, g.self); rank >= 0 {
		return rank
	}
	return NoRank
}

// Equal reports whether g and h hold the same processes in the same order.
func (g Group) Equal(h Group) bool {
	return g.Size() == h.Size() && (g.wholeJob > 0 && h.wholeJob > 0 || slices.Equal(g.list(), h.list()))
}

// RanksIn returns, for each rank of g, the same process's rank in h, or NoRank.
func (g Group) RanksIn(h Group) []int {
	rankOf := h.index()
	ranks := make([]int, g.Size())
	for i := range ranks {
		ranks[i] = rankOf(g.peer(i))
	}
	return ranks
}

// Include returns the group whose rank i is g's ranks[i].
func (g Group) Include(ranks []int) Group {
	peers := make([]int32, len(ranks))
	for i, rank := range ranks {
		peers[i] = g.peer(rank)
	}
	return g.with(peers)
}

// Union returns g's processes, followed by those of h that g lacks.
func (g Group) Union(h Group) Group {
	if g.Size() == 0 {
		return h
	}
	return g.with(slices.Concat(g.list(), h.Difference(g).peers))
}

// Intersection returns g's processes that are also in h, in g's order.
func (g Group) Intersection(h Group) Group { return g.filter(h, true) }

// Difference returns g's processes that are not in h, in g's order.
func (g Group) Difference(h Group) Group { return g.filter(h, false) }

func (g Group) filter(h Group, keep bool) Group {
	rankOf := h.index()
	var peers []int32
	for rank := range g.Size() {
		peer := g.peer(rank)
		if in := rankOf(peer) != NoRank; in == keep {
			peers = append(peers, peer)
		}
	}
	return g.with(peers)
}

// index returns a function that gives a process's rank in g, or NoRank.
func (g Group) index() func(peer int32) int {
	ranks := make(map[int32]int, len(g.peers))
	for rank, peer := range g.peers {
		ranks[peer] = rank
	}
	return func(peer int32) int {
		if int(peer) < g.wholeJob {
			return int(peer)
		}
		if rank, ok := ranks[peer]; ok {
			return rank
		}
		return NoRank
	}
}
