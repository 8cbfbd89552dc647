package coll

// Dissemination barrier: in round k each rank signals the one 2^k places ahead.
//
// Applies: to every barrier by messages.
// Cost: ⌈lg p⌉·α.

func (t *team) barrier() {
	for distance := 1; distance < t.size; distance *= 2 {
		t.exchange(nil, t.ahead(distance), nil, t.ahead(-distance))
	}
}
