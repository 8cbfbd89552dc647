package coll

// Pairwise reduce-scatter: each rank is sent its own part by every other, in
// ring order, and adds it in.
//
// Applies: to commutative operators, from directFrom bytes a rank. Otherwise
// each rank takes its part of an allreduce.
// Cost: (p-1)·α + (β + γ)·n·(p-1)/p.

func (t *team) reduceScatterPairwise(dst, src []byte, p parts) {
	copy(dst, p.of(src, t.rank))
	in := t.lane.alloc(len(dst))
	for distance := 1; distance < t.size; distance++ {
		to := t.ahead(distance)
		t.exchange(p.of(src, to), to, in, t.ahead(-distance))
		t.lane.combine(dst, dst, in)
	}
}
