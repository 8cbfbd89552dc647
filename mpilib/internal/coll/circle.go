package coll

// Circle: operands go round the ring of ranks, and each rank combines them in
// the order that recursive doubling would.
//
// Applies: to the calls that suit a star, when a few ranks have a node each.
// The audit links each rank to the next anyway, and one more link costs as much
// as dozens of short messages.
// Cost: (p-1)·α.

// Below circleFrom ranks, all are neighbours.
const circleFrom, circleUpTo = 4, 8

type circle struct{ *team }

func (c circle) barrier() { c.allgatherRing(nil, parts{}) }

func (c circle) allgather(buf []byte, p parts) { c.allgatherRing(buf, p) }

func (c circle) allreduce(dst, src []byte) {
	operands := c.allOperands(src, c.allgather)
	of := func(rank int) []byte { return block(operands, rank, len(src)) }
	cube := c.cube()
	for corner := range cube.extra {
		c.lane.combine(of(2*corner), of(2*corner), of(2*corner+1))
	}
	for bit := 1; bit < cube.corners; bit *= 2 {
		for corner := 0; corner < cube.corners; corner += 2 * bit {
			total := of(cube.rankOf(corner))
			c.lane.combine(total, total, of(cube.rankOf(corner+bit)))
		}
	}
	copy(dst, operands)
}
