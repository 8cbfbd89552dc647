package coll

// Recursive-doubling allreduce: partners swap and combine whole buffers. Both
// put the operands in rank order, so both get the same bits.
//
// Applies: below halvingFrom bytes.
// Cost: lg p·(α + nβ + nγ), and two more messages if p is not a power of two.

func (g *group) allreduceDoubling(dst, src []byte) {
	c := g.hypercube()
	if c.isExtra() {
		g.sendAndWait(src, g.rank-1)
		g.recvAndWait(dst, g.rank-1)
		return
	}
	in := g.run.Alloc(len(src))
	mine := c.enter(dst, src, in)
	for bit := 1; bit < c.corners; bit *= 2 {
		g.exchange(mine, c.across(bit), in, c.across(bit))
		c.merge(dst, mine, in, bit)
		mine = dst
	}
	if c.hasExtra() {
		g.sendAndWait(dst, g.rank+1)
	}
}
