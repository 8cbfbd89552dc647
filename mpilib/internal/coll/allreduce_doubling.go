package coll

// Recursive-doubling allreduce: partners swap and combine whole buffers. Both
// put the operands in rank order, so both get the same bits.
//
// Applies: below halvingFrom bytes.
// Cost: lg p·(α + nβ + nγ), and two more messages if p is not a power of two.

func (t *team) allreduceDoubling(dst, src []byte) {
	c := t.cube()
	if c.sitsOut() {
		t.put(src, t.rank-1)
		t.get(dst, t.rank-1)
		return
	}
	in := t.lane.alloc(len(src))
	mine := c.enter(dst, src, in)
	for bit := 1; bit < c.corners; bit *= 2 {
		t.exchange(mine, c.across(bit), in, c.across(bit))
		c.merge(dst, mine, in, bit)
		mine = dst
	}
	if c.standsIn() {
		t.put(dst, t.rank+1)
	}
}
