package mpi

import "github.com/gompi-hpc/gompi/mpilib/internal/core"

// A Group is an ordered set of processes. It never changes, needs no closing,
// and none of its methods communicates. The zero Group is empty. Groups from
// different sessions must not be mixed.
type Group core.Group

// Group returns c's processes in rank order.
func (c *Comm) Group() Group { return Group(c.core().Group()) }

// Size returns the number of processes in g.
func (g Group) Size() int { return core.Group(g).Size() }

// Rank returns this process's rank in g, or [NoRank] if it is not a member.
func (g Group) Rank() int { return core.Group(g).Rank() }

// Equal reports whether g and h hold the same processes in the same order.
func (g Group) Equal(h Group) bool { return core.Group(g).Equal(core.Group(h)) }

// RanksIn returns, for each rank of g, the same process's rank in h, or [NoRank].
func (g Group) RanksIn(h Group) []int { return core.Group(g).RanksIn(core.Group(h)) }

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
func (g Group) Union(h Group) Group { return Group(core.Group(g).Union(core.Group(h))) }

// Intersection returns g's processes that are also in h, in g's order.
func (g Group) Intersection(h Group) Group { return Group(core.Group(g).Intersection(core.Group(h))) }

// Difference returns g's processes that are not in h, in g's order.
func (g Group) Difference(h Group) Group { return Group(core.Group(g).Difference(core.Group(h))) }

func (g Group) pick(op string, ranks []int) (Group, error) {
	seen := make(map[int]bool, len(ranks))
	for i, rank := range ranks {
		if rank < 0 || rank >= g.Size() {
			return Group{}, looseError(op, invalid("ranks[%d] is %d, but the group has %d ranks", i, rank, g.Size()))
		}
		if seen[rank] {
			return Group{}, looseError(op, invalid("ranks[%d] repeats rank %d", i, rank))
		}
		seen[rank] = true
	}
	return Group(core.Group(g).Include(ranks)), nil
}
