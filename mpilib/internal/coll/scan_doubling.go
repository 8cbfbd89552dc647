package coll

// Doubling scan: after round k a rank holds the total of the 2^(k+1) ranks that
// end with it, and passes that on to the rank as many places ahead.
//
// Applies: to every scan by messages.
// Cost: ⌈lg p⌉·(α + nβ + nγ).

func (t *team) scan(dst, src []byte, exclusive bool) {
	total, in := dst, t.lane.alloc(len(src))
	if exclusive {
		total = t.lane.alloc(len(src))
	}
	move(total, src)
	for distance := 1; distance < t.size; distance *= 2 {
		if t.rank+distance < t.size {
			t.send(total, t.rank+distance)
		}
		if t.rank < distance {
			t.wait()
			continue
		}
		t.get(in, t.rank-distance)
		t.lane.combine(total, in, total)
		if exclusive && distance == 1 {
			copy(dst, in)
		} else if exclusive {
			t.lane.combine(dst, in, dst)
		}
	}
}
