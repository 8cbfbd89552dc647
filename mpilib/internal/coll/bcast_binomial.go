package coll

import "math/bits"

// Binomial-tree broadcast: the set of ranks that hold the data doubles in each round.
//
// Applies: below scatterFrom bytes, and to three ranks or fewer.
// Cost: ⌈lg p⌉·(α + nβ).

func (g *group) bcastBinomial(buf []byte, root int) {
	me := g.relative(root)
	span := g.span(me)
	if me != 0 {
		g.recvAndWait(buf, g.ahead(-span))
	}
	for distance := span / 2; distance > 0; distance /= 2 {
		if me+distance < g.size {
			g.send(buf, g.ahead(distance))
		}
	}
	g.wait()
}

// span returns the width of the full binomial subtree under the relative rank
// me. Its parent is that far behind it, and its children are ahead of it by
// each smaller power of two.
func (g *group) span(me int) int {
	if me == 0 {
		return 1 << bits.Len(uint(g.size-1))
	}
	return me & -me
}
