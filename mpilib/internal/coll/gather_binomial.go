package coll

// Binomial-tree gather and scatter: a rank relays the blocks of its whole subtree.
//
// Applies: below directFrom bytes a rank, to more than three ranks.
// Cost: ⌈lg p⌉·α + nβ·(p-1)/p.

func (t *team) gatherBinomial(dst, src []byte, root int) {
	me, n := t.relative(root), len(src)
	span := t.span(me)
	subtree := t.lane.alloc(min(span, t.size-me) * n)
	copy(subtree, src)
	for distance := 1; distance < span && me+distance < t.size; distance *= 2 {
		t.recv(window(subtree, distance*n, distance*n), t.ahead(distance))
	}
	t.wait()
	if me != 0 {
		t.put(subtree, t.ahead(-span))
		return
	}
	rotateRight(dst, subtree, root*n)
}

func (t *team) scatterBinomial(dst, src []byte, root int) {
	me, n := t.relative(root), len(dst)
	span := t.span(me)
	subtree := t.lane.alloc(min(span, t.size-me) * n)
	if me == 0 {
		rotateRight(subtree, src, len(src)-root*n)
	} else {
		t.get(subtree, t.ahead(-span))
	}
	for distance := span / 2; distance > 0; distance /= 2 {
		if me+distance < t.size {
			t.send(window(subtree, distance*n, distance*n), t.ahead(distance))
		}
	}
	t.wait()
	copy(dst, subtree)
}

// rotateRight copies src to dst so that its first byte lands at offset.
func rotateRight(dst, src []byte, offset int) {
	copy(dst, src[copy(dst[offset:], src):])
}
