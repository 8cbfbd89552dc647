//go:build cgo

package binding

import "github.com/gompi-hpc/gompi/mpilib/internal/core"

func handOutGroup(handle Ref, g core.Group) {
	if g.Size() == 0 {
		handle.set(constant("MPI_GROUP_EMPTY"))
		return
	}
	handle.setHandle(groups.add(&g))
}

// compareGroups returns the name of the groups' relation.
func compareGroups(a, b core.Group) string {
	switch {
	case a.Equal(b):
		return "MPI_IDENT"
	case a.Size() == b.Size() && a.Difference(b).Size() == 0:
		return "MPI_SIMILAR"
	}
	return "MPI_UNEQUAL"
}

func rankOrUndefined(rank int) int {
	if rank == core.NoRank {
		return abi.undefined
	}
	return rank
}

func checkGroupRank(g *core.Group, rank int) {
	if rank < 0 || rank >= g.Size() {
		raise(errRank, "rank %d is not in a group of %d", rank, g.Size())
	}
}

// included returns the group of some of g's ranks, which must differ.
func included(g *core.Group, ranks []int) core.Group {
	seen := make(map[int]bool, len(ranks))
	for _, rank := range ranks {
		checkGroupRank(g, rank)
		if seen[rank] {
			raise(errRank, "rank %d is given twice", rank)
		}
		seen[rank] = true
	}
	return g.Include(ranks)
}

// ranksOfRanges expands n triples of first rank, last rank and stride.
func ranksOfRanges(g *core.Group, n int, ranges Array) []int {
	var ranks []int
	for triples := ranges.read(3 * n); len(triples) > 0; triples = triples[3:] {
		first, last, stride := triples[0], triples[1], triples[2]
		if stride == 0 || (last-first)*stride < 0 {
			raise(errArg, "a stride of %d does not lead from rank %d to %d", stride, first, last)
		}
		for i := range (last-first)/stride + 1 {
			checkGroupRank(g, first+i*stride)
			ranks = append(ranks, first+i*stride)
		}
	}
	return ranks
}

// GroupSize is MPI_Group_size.
func (c *Call) GroupSize(group Handle, size Ref) { size.set(groups.get(group).Size()) }

// GroupRank is MPI_Group_rank.
func (c *Call) GroupRank(group Handle, rank Ref) { rank.set(rankOrUndefined(groups.get(group).Rank())) }

// GroupCompare is MPI_Group_compare.
func (c *Call) GroupCompare(a, b Handle, result Ref) {
	result.set(constant(compareGroups(*groups.get(a), *groups.get(b))))
}

// GroupTranslateRanks is MPI_Group_translate_ranks.
func (c *Call) GroupTranslateRanks(from Handle, n int, ranks Array, to Handle, translated Array) {
	g := groups.get(from)
	inOther := g.RanksIn(*groups.get(to))
	for i, rank := range ranks.read(n) {
		if rank != abi.procNull {
			checkGroupRank(g, rank)
			rank = rankOrUndefined(inOther[rank])
		}
		translated.at(i).set(rank)
	}
}

// GroupUnion is MPI_Group_union.
func (c *Call) GroupUnion(a, b Handle, result Ref) {
	handOutGroup(result, groups.get(a).Union(*groups.get(b)))
}

// GroupIntersection is MPI_Group_intersection.
func (c *Call) GroupIntersection(a, b Handle, result Ref) {
	handOutGroup(result, groups.get(a).Intersection(*groups.get(b)))
}

// GroupDifference is MPI_Group_difference.
func (c *Call) GroupDifference(a, b Handle, result Ref) {
	handOutGroup(result, groups.get(a).Difference(*groups.get(b)))
}

// GroupIncl is MPI_Group_incl.
func (c *Call) GroupIncl(group Handle, n int, ranks Array, result Ref) {
	handOutGroup(result, included(groups.get(group), ranks.read(n)))
}

// GroupExcl is MPI_Group_excl.
func (c *Call) GroupExcl(group Handle, n int, ranks Array, result Ref) {
	g := groups.get(group)
	handOutGroup(result, g.Difference(included(g, ranks.read(n))))
}

// GroupRangeIncl is MPI_Group_range_incl.
func (c *Call) GroupRangeIncl(group Handle, n int, ranges Array, result Ref) {
	g := groups.get(group)
	handOutGroup(result, included(g, ranksOfRanges(g, n, ranges)))
}

// GroupRangeExcl is MPI_Group_range_excl.
func (c *Call) GroupRangeExcl(group Handle, n int, ranges Array, result Ref) {
	g := groups.get(group)
	handOutGroup(result, g.Difference(included(g, ranksOfRanges(g, n, ranges))))
}

// GroupFree is MPI_Group_free. It accepts MPI_GROUP_EMPTY, which the calls above may return.
func (c *Call) GroupFree(group Ref) {
	groups.get(group.handle())
	groups.free(group)
}
