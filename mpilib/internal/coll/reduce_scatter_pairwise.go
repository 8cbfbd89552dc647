package coll

import "github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"

// Pairwise reduce-scatter: each rank is sent its own block by every other, in
// ring order, and adds it in.
//
// Applies: to commutative operators, from directFrom bytes a rank. Otherwise
// each rank takes its block of an allreduce.
// Cost: (p-1)·α + (β + γ)·n·(p-1)/p.

func (g *group) reduceScatterPairwise(dst, src []byte, p blocks.Partition) {
	copy(dst, p.Of(src, g.rank))
	in := g.run.Alloc(len(dst))
	for distance := 1; distance < g.size; distance++ {
		to := g.ahead(distance)
		g.exchange(p.Of(src, to), to, in, g.ahead(-distance))
		g.run.combine(dst, dst, in)
	}
}
