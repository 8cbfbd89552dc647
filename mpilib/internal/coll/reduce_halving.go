package coll

// Recursive-halving reduction (Rabenseifner's): partners swap and combine
// halves until each corner holds one slice of the result. The steps are then
// retraced to put the slices together, on every rank or on the root. The
// nearest partner comes first, which keeps the operands in rank order.
//
// Applies: from halvingFrom bytes.
// Cost: 2·lg p·α + (2β + γ)·n·(p-1)/p, and two more messages of n bytes if p is
// not a power of two.

func (t *team) allreduceHalving(dst, src []byte) {
	c := t.cube()
	if c.sitsOut() {
		t.put(src, t.rank-1)
		t.get(dst, t.rank-1)
		return
	}
	c.halve(dst, src)
	for bit := c.corners / 2; bit > 0; bit /= 2 {
		kept, given := c.halves(dst, bit)
		t.exchange(kept, c.across(bit), given, c.across(bit))
	}
	if c.standsIn() {
		t.put(dst, t.rank+1)
	}
}

func (t *team) reduceHalving(dst, src []byte, root int) {
	c := t.cube()
	if c.sitsOut() {
		t.put(src, t.rank-1)
		if t.rank == root {
			t.get(dst, t.rank-1)
		}
		return
	}
	if t.rank != root {
		dst = t.lane.alloc(len(src))
	}
	c.halve(dst, src)
	for bit := c.corners / 2; bit > 0; bit /= 2 {
		kept, given := c.halves(dst, bit)
		if (c.corner^c.cornerOf(root))&bit != 0 {
			t.put(kept, c.across(bit))
			return
		}
		t.get(given, c.across(bit))
	}
	if t.rank != root {
		t.put(dst, root)
	}
}

// halve leaves this corner's slice of the result in its place in acc.
func (c cube) halve(acc, src []byte) {
	room := len(src)/2 + c.lane.elem
	if c.standsIn() {
		room = len(src)
	}
	in := c.lane.alloc(room)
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
func (c cube) halves(buf []byte, bit int) (kept, given []byte) {
	kept = buf
	for b := 1; b <= bit; b *= 2 {
		middle := len(kept) / c.lane.elem / 2 * c.lane.elem
		kept, given = kept[:middle], kept[middle:]
		if c.corner&b != 0 {
			kept, given = given, kept
		}
	}
	return kept, given
}
