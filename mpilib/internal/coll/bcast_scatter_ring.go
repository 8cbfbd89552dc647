package coll

// Scatter and ring broadcast: the root deals out one piece to each rank, and
// the pieces then travel round a ring, so that no link carries the buffer more
// than twice.
//
// Applies: from scatterFrom bytes, to more than three ranks.
// Cost: (⌈lg p⌉ + p - 1)·α + 2nβ·(p-1)/p.

func (t *team) bcastScatterRing(buf []byte, root int) {
	me := t.relative(root)
	piece := (len(buf) + t.size - 1) / t.size
	pieces := func(first, n int) []byte { return window(buf, first*piece, n*piece) }

	span := t.span(me)
	if me != 0 {
		t.get(pieces(me, span), t.ahead(-span))
	}
	for distance := span / 2; distance > 0; distance /= 2 {
		if me+distance < t.size {
			t.send(pieces(me+distance, distance), t.ahead(distance))
		}
	}
	t.wait()

	// A rank is not sent the pieces that passed through it on the way down.
	lacks := func(rank, i int) bool { return i < rank || i >= rank+t.span(rank) }
	for step := range t.size - 1 {
		out := (me - step + t.size) % t.size
		in := (out - 1 + t.size) % t.size
		if lacks(me, in) {
			t.recv(pieces(in, 1), t.ahead(-1))
		}
		if lacks((me+1)%t.size, out) {
			t.send(pieces(out, 1), t.ahead(1))
		}
		t.wait()
	}
}
