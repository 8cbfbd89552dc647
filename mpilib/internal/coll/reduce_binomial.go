package coll

// Binomial-tree reduction: each rank combines its children's results, nearest
// first, and passes the total to its parent. An operator that does not commute
// needs the tree rooted at rank 0, which forwards the result.
//
// Applies: below halvingFrom bytes, and to three ranks or fewer.
// Cost: ⌈lg p⌉·(α + nβ + nγ).

func (t *team) reduceBinomial(dst, src []byte, root int) {
	top := root
	if !t.lane.op.Commutative() {
		top = 0
	}
	me := t.relative(top)
	span := t.span(me)
	total := src
	if span > 1 && me+1 < t.size {
		acc, in := dst, t.lane.alloc(len(src))
		if t.rank != root {
			acc = t.lane.alloc(len(src))
		}
		for distance := 1; distance < span && me+distance < t.size; distance *= 2 {
			t.get(in, t.ahead(distance))
			t.lane.combine(acc, total, in)
			total = acc
		}
	}
	switch {
	case me != 0:
		t.put(total, t.ahead(-span))
	case top != root:
		t.put(total, root)
	}
	if top != root && t.rank == root {
		t.get(dst, top)
	}
}
