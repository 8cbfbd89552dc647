package coll

// Ring allgather: each rank passes on the part that it was last given.
//
// Applies: from ringFrom bytes a rank, and to three ranks or fewer.
// Cost: (p-1)·α + nβ·(p-1)/p, with no copy.

func (t *team) allgatherRing(buf []byte, p parts) {
	for step := range t.size - 1 {
		t.exchange(p.of(buf, t.ahead(-step)), t.ahead(1), p.of(buf, t.ahead(-step-1)), t.ahead(-1))
	}
}
