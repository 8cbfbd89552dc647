package coll

// Recursive-halving reduction (Rabenseifner's): partners swap and combine
// halves until each corner holds one slice of the result. The steps are then
// retraced to put the slices together, on every rank or on the root. The
// nearest partner comes first, which keeps the operands in rank order.
//
// Applies: from halvingFrom bytes.
// Cost: 2·lg p·α + (2β + γ)·n·(p-1)/p, and two more messages of n bytes if p is
// not a power of two.

func (g *group) allreduceHalving(dst, src []byte) {
	c := g.hypercube()
	if c.isExtra() {
		g.sendAndWait(src, g.rank-1)
		g.recvAndWait(dst, g.rank-1)
		return
	}
	c.halve(dst, src)
	for bit := c.corners / 2; bit > 0; bit /= 2 {
		kept, given := c.halves(dst, bit)
		g.exchange(kept, c.across(bit), given, c.across(bit))
	}
	if c.hasExtra() {
		g.sendAndWait(dst, g.rank+1)
	}
}

func (g *group) reduceHalving(dst, src []byte, root int) {
	c := g.hypercube()
	if c.isExtra() {
		g.sendAndWait(src, g.rank-1)
		if g.rank == root {
			g.recvAndWait(dst, g.rank-1)
		}
		return
	}
	if g.rank != root {
		dst = g.run.Alloc(len(src))
	}
	c.halve(dst, src)
	for bit := c.corners / 2; bit > 0; bit /= 2 {
		kept, given := c.halves(dst, bit)
		if (c.corner^c.cornerOf(root))&bit != 0 {
			g.sendAndWait(kept, c.across(bit))
			return
		}
		g.recvAndWait(given, c.across(bit))
	}
	if g.rank != root {
		g.sendAndWait(dst, root)
	}
}

// halve leaves this corner's slice of the result in its place in acc.
func (c hypercube) halve(acc, src []byte) {
	room := len(src)/2 + c.run.call.Elem
	if c.hasExtra() {
		room = len(src)
	}
	in := c.run.Alloc(room)
	mine := c.enter(acc, src, in)
	for bit := 1; bit < c.corners; bit *= 2 {
		kept, given := c.halves(mine, bit)
		result, _ := c.halves(acc, bit)
		c.exchange(given, c.across(bit), in[:len(kept)], c.across(bit))
		c.merge(result, kept, in, bit)
		mine = acc
	}
}

// halves returns the parts of buf that this corner keeps and gives away in the
// step across bit.
func (c hypercube) halves(buf []byte, bit int) (kept, given []byte) {
	kept = buf
	for b := 1; b <= bit; b *= 2 {
		middle := len(kept) / c.run.call.Elem / 2 * c.run.call.Elem
		kept, given = kept[:middle], kept[middle:]
		if c.corner&b != 0 {
			kept, given = given, kept
		}
	}
	return kept, given
}
