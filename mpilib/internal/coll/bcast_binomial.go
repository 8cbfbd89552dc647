package coll

import "math/bits"

// Binomial-tree broadcast: the set of ranks that hold the data doubles in each round.
//
// Applies: below scatterFrom bytes, and to three ranks or fewer.
// Cost: ⌈lg p⌉·(α + nβ).

func (t *team) bcastBinomial(buf []byte, root int) {
	me := t.relative(root)
	span := t.span(me)
	if me != 0 {
		t.get(buf, t.ahead(-span))
	}
	for distance := span / 2; distance > 0; distance /= 2 {
		if me+distance < t.size {
			t.send(buf, t.ahead(distance))
		}
	}
	t.wait()
}

// span returns the width of the full binomial subtree under the relative rank
// me. Its parent is that far behind it, and its children are ahead of it by
// each smaller power of two.
func (t *team) span(me int) int {
	if me == 0 {
		return 1 << bits.Len(uint(t.size-1))
	}
	return me & -me
}
