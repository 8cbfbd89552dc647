package coll

// Dissemination barrier: in round k each rank signals the one 2^k places ahead. If p is a power of
// two, pairs signal each other instead. That needs half the links, which a short allreduce uses
// too, and TCP's acknowledgements ride on the signals.
//
// Applies: to every barrier by messages.
// Cost: ⌈lg p⌉·α.

func (g *group) barrier() {
	inPairs := g.size&(g.size-1) == 0
	for distance := 1; distance < g.size; distance *= 2 {
		to, from := g.ahead(distance), g.ahead(-distance)
		if inPairs {
			to, from = g.rank^distance, g.rank^distance
		}
		g.exchange(nil, to, nil, from)
	}
}
