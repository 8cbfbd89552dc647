package coll

import "github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"

// Bruck's all-to-all: blocks are sorted by how far they have to go, and in round
// k those whose distance has bit k set move 2^k places together.
//
// Applies: up to bruckUpTo bytes a block, from bruckRanks ranks.
// Cost: ⌈lg p⌉·(α + nβ/2).

func (g *group) alltoallBruck(dst, src []byte) {
	n := len(src) / g.size
	byDistance := g.run.Alloc(len(src))
	out, in := g.run.Alloc(len(src)/2), g.run.Alloc(len(src)/2)
	rotateRight(byDistance, src, len(src)-g.rank*n)
	for bit := 1; bit < g.size; bit *= 2 {
		packed := 0
		for first := bit; first < g.size; first += 2 * bit {
			packed += copy(out[packed:], blocks.Clip(byDistance, first*n, bit*n))
		}
		g.exchange(out[:packed], g.ahead(bit), in[:packed], g.ahead(-bit))
		packed = 0
		for first := bit; first < g.size; first += 2 * bit {
			packed += copy(blocks.Clip(byDistance, first*n, bit*n), in[packed:])
		}
	}
	for distance := range g.size {
		copy(blocks.At(dst, g.ahead(-distance), n), blocks.At(byDistance, distance, n))
	}
}
