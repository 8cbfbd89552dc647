package coll

// Bruck's all-to-all: blocks are filed by how far they have to go, and in round
// k those whose distance has bit k set move 2^k places together.
//
// Applies: up to bruckUpTo bytes a block, from bruckRanks ranks.
// Cost: ⌈lg p⌉·(α + nβ/2).

func (t *team) alltoallBruck(dst, src []byte) {
	n := len(src) / t.size
	byDistance, out, in := t.lane.alloc(len(src)), t.lane.alloc(len(src)/2), t.lane.alloc(len(src)/2)
	rotateRight(byDistance, src, len(src)-t.rank*n)
	for bit := 1; bit < t.size; bit *= 2 {
		packed := 0
		for first := bit; first < t.size; first += 2 * bit {
			packed += copy(out[packed:], window(byDistance, first*n, bit*n))
		}
		t.exchange(out[:packed], t.ahead(bit), in[:packed], t.ahead(-bit))
		packed = 0
		for first := bit; first < t.size; first += 2 * bit {
			packed += copy(window(byDistance, first*n, bit*n), in[packed:])
		}
	}
	for distance := range t.size {
		copy(block(dst, t.ahead(-distance), n), block(byDistance, distance, n))
	}
}
