package coll

// Binomial-tree reduction: each rank combines its children's results, nearest
// first, and passes the total to its parent. An operator that does not commute
// needs the tree rooted at rank 0, which forwards the result.
//
// Applies: below halvingFrom bytes, and to three ranks or fewer.
// Cost: ⌈lg p⌉·(α + nβ + nγ).

func (g *group) reduceBinomial(dst, src []byte, root int) {
	top := root
	if !g.run.op.Commutative() {
		top = 0
	}
	me := g.relative(top)
	span := g.span(me)
	total := src
	if span > 1 && me+1 < g.size {
		acc, in := dst, g.run.Alloc(len(src))
		if g.rank != root {
			acc = g.run.Alloc(len(src))
		}
		for distance := 1; distance < span && me+distance < g.size; distance *= 2 {
			g.recvAndWait(in, g.ahead(distance))
			g.run.combine(acc, total, in)
			total = acc
		}
	}
	switch {
	case me != 0:
		g.sendAndWait(total, g.ahead(-span))
	case top != root:
		g.sendAndWait(total, root)
	}
	if top != root && g.rank == root {
		g.recvAndWait(dst, top)
	}
}
