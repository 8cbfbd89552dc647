package coll

import "github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"

// Bruck's allgather: each rank holds a series of blocks that starts with its own,
// and doubles it in each round with the series of the rank just past its end.
//
// Applies: below ringFrom bytes a rank, to more than three ranks.
// Cost: ⌈lg p⌉·α + nβ·(p-1)/p.

func (g *group) allgatherBruck(buf []byte, p blocks.Partition) {
	end := func(n int) int { return g.seriesLength(p.Offset, n) }
	series := g.run.Alloc(len(buf))
	copy(series, p.Of(buf, g.rank))
	for held := 1; held < g.size; held *= 2 {
		n := min(held, g.size-held)
		g.exchange(series[:end(n)], g.ahead(-held), series[end(held):end(held+n)], g.ahead(held))
	}
	rotateRight(buf, series, p.Offset(g.rank))
}
