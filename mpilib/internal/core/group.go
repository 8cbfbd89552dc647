package core

import (
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// A Group is an ordered set of processes. It never changes. The zero Group is empty.
type Group struct {
	peers engine.PeerList
	self  int32 // this process, whether or not it is a member
	owner int
}

// Owner returns a number that is the binding's to use. A group that is made from g gets g's.
func (g Group) Owner() int { return g.owner }

// OwnedBy returns g with another owner.
func (g Group) OwnedBy(owner int) Group {
	g.owner = owner
	return g
}

// Group returns c's processes in rank order.
func (c *Comm) Group() Group { return Group{peers: c.p2p.Peers(), self: int32(c.p2p.Peer(c.Rank()))} }

// with returns the group of other processes that has g's owner.
func (g Group) with(peers []int32) Group {
	g.peers = engine.ListPeers(peers)
	return g
}

func (g Group) peer(rank int) int32 { return g.peers.At(rank) }

// list returns each rank's peer index.
func (g Group) list() []int32 { return slices.AppendSeq(make([]int32, 0, g.Size()), g.peers.All()) }

// Size returns the number of processes in g.
func (g Group) Size() int { return g.peers.Size() }

// Rank returns this process's rank in g, or NoRank.
func (g Group) Rank() int { return g.peers.RankOf(g.self) }

// Equal reports whether g and h hold the same processes in the same order.
func (g Group) Equal(h Group) bool { return g.peers.Equal(h.peers) }

// RanksIn returns, for each rank of g, the same process's rank in h, or NoRank.
func (g Group) RanksIn(h Group) []int {
	rankOf := h.peers.Index()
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
	return g.with(slices.Concat(g.list(), h.Difference(g).list()))
}

// Intersection returns g's processes that are also in h, in g's order.
func (g Group) Intersection(h Group) Group { return g.filter(h, true) }

// Difference returns g's processes that are not in h, in g's order.
func (g Group) Difference(h Group) Group { return g.filter(h, false) }

func (g Group) filter(h Group, keep bool) Group {
	rankOf := h.peers.Index()
	var peers []int32
	for rank := range g.Size() {
		peer := g.peer(rank)
		if in := rankOf(peer) != NoRank; in == keep {
			peers = append(peers, peer)
		}
	}
	return g.with(peers)
}
