package coll

import "github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"

// Ring: operands go round the ranks, and each rank combines them in the order
// that recursive doubling would, so that a call gives the same bits early and late.
//
// Applies: to the calls that suit a star, when a few ranks have a node each. The
// audit links each rank to the next anyway, and a short job would not repay more links.
// Cost: (p-1)·α.

// Below minRingRanks ranks, all are neighbours.
const minRingRanks, maxRingRanks = 4, 8

type ring struct{ *group }

func (r ring) barrier() { r.allgatherRing(nil, blocks.Partition{}) }

func (r ring) allgather(buf []byte, p blocks.Partition) { r.allgatherRing(buf, p) }

func (r ring) allreduce(dst, src []byte) {
	operands := r.allOperands(src, r.allgather)
	of := func(rank int) []byte { return blocks.At(operands, rank, len(src)) }
	cube := r.hypercube()
	for corner := range cube.extra {
		r.run.combine(of(2*corner), of(2*corner), of(2*corner+1))
	}
	for bit := 1; bit < cube.corners; bit *= 2 {
		for corner := 0; corner < cube.corners; corner += 2 * bit {
			total := of(cube.rankOf(corner))
			r.run.combine(total, total, of(cube.rankOf(corner+bit)))
		}
	}
	copy(dst, operands)
}
