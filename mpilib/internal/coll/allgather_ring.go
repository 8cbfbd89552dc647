package coll

import "github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"

// Ring allgather: each rank passes on the block that it was last given.
//
// Applies: from ringFrom bytes a rank, and to three ranks or fewer.
// Cost: (p-1)·α + nβ·(p-1)/p, with no copy.

func (g *group) allgatherRing(buf []byte, p blocks.Partition) {
	for step := range g.size - 1 {
		g.exchange(p.Of(buf, g.ahead(-step)), g.ahead(1), p.Of(buf, g.ahead(-step-1)), g.ahead(-1))
	}
}
