package coll

// Dissemination barrier: in round k each rank signals the one 2^k places ahead.
//
// Applies: to every barrier by messages.
// Cost: ⌈lg p⌉·α.

func (g *group) barrier() {
	for distance := 1; distance < g.size; distance *= 2 {
		g.exchange(nil, g.ahead(distance), nil, g.ahead(-distance))
	}
}
