package mpi

import (
	"context"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
)

// A Group is an ordered set of processes. It never changes, needs no closing,
// and none of its methods communicates. The zero Group is empty. Groups from
// different sessions must not be mixed.
type Group struct {
	peers []int32
	self  int32 // this process, whether or not it is a member
}

// Group returns c's processes in rank order.
func (c *Comm) Group() Group {
	g := Group{peers: make([]int32, c.Size()), self: int32(c.c.Peer(c.Rank()))}
	for rank := range g.peers {
		g.peers[rank] = int32(c.c.Peer(rank))
	}
	return g
}

// Size returns the number of processes in g.
func (g Group) Size() int { return len(g.peers) }

// Rank returns this process's rank in g, or [NoRank] if it is not a member.
func (g Group) Rank() int {
	if rank := slices.Index(g.peers, g.self); rank >= 0 {
		return rank
	}
	return NoRank
}

// Equal reports whether g and h hold the same processes in the same order.
func (g Group) Equal(h Group) bool { return slices.Equal(g.peers, h.peers) }

// RanksIn returns, for each rank of g, the same process's rank in h, or [NoRank].
func (g Group) RanksIn(h Group) []int {
	index := h.index()
	ranks := make([]int, len(g.peers))
	for i, peer := range g.peers {
		rank, ok := index[peer]
		if !ok {
			rank = NoRank
		}
		ranks[i] = rank
	}
	return ranks
}

// Include returns the group whose rank i is g's ranks[i].
func (g Group) Include(ranks ...int) (Group, error) {
	return g.pick("Group.Include", ranks)
}

// Exclude returns g without the given ranks, in g's order.
func (g Group) Exclude(ranks ...int) (Group, error) {
	h, err := g.pick("Group.Exclude", ranks)
	if err != nil {
		return Group{}, err
	}
	return g.Difference(h), nil
}

// Union returns g's processes, followed by those of h that g lacks.
func (g Group) Union(h Group) Group {
	if g.Size() == 0 {
		return h
	}
	return Group{slices.Concat(g.peers, h.Difference(g).peers), g.self}
}

// Intersection returns g's processes that are also in h, in g's order.
func (g Group) Intersection(h Group) Group { return g.filter(h, true) }

// Difference returns g's processes that are not in h, in g's order.
func (g Group) Difference(h Group) Group { return g.filter(h, false) }

func (g Group) filter(h Group, keep bool) Group {
	index := h.index()
	return Group{slices.DeleteFunc(slices.Clone(g.peers), func(peer int32) bool {
		_, in := index[peer]
		return in != keep
	}), g.self}
}

func (g Group) index() map[int32]int {
	index := make(map[int32]int, len(g.peers))
	for rank, peer := range g.peers {
		index[peer] = rank
	}
	return index
}

func (g Group) pick(op string, ranks []int) (Group, error) {
	picked, seen := Group{make([]int32, len(ranks)), g.self}, make([]bool, g.Size())
	for i, rank := range ranks {
		if rank < 0 || rank >= g.Size() {
			return Group{}, looseError(op, invalid("ranks[%d] is %d, but the group has %d ranks", i, rank, g.Size()))
		}
		if seen[rank] {
			return Group{}, looseError(op, invalid("ranks[%d] repeats rank %d", i, rank))
		}
		picked.peers[i], seen[rank] = g.peers[rank], true
	}
	return picked, nil
}

// Create returns a communicator of the processes in g, which must all be in c,
// or nil if this process is not in g.
//
// Only g's members need call it, and it waits for none of them. All pass the
// same group, and make their communicators of that group from c in the same order.
func (c *Comm) Create(ctx context.Context, g Group, opts ...CommOption) (*Comm, error) {
	if c == nil {
		return nil, c.collectiveError("Create", errNilComm)
	}
	ranks := g.RanksIn(c.Group())
	if i := slices.Index(ranks, NoRank); i >= 0 {
		return nil, c.collectiveError("Create", invalid("rank %d of g is not in the communicator", i))
	}
	if g.Rank() == NoRank {
		return nil, nil
	}
	id, err := c.coll.lane.NoteSubset(ctx, coll.HashInts(ranks))
	if err != nil {
		return nil, c.collectiveError("Create", err)
	}
	return c.derive(id, g.Rank(), g.peers, opts), nil
}
