package coll

// Bruck's allgather: each rank holds a run of parts that starts with its own,
// and doubles it in each round with the run of the rank just past its end.
//
// Applies: below ringFrom bytes a rank, to more than three ranks.
// Cost: ⌈lg p⌉·α + nβ·(p-1)/p.

func (t *team) allgatherBruck(buf []byte, p parts) {
	// end returns the length of the run of n parts that starts with this rank's.
	end := func(n int) int {
		if t.rank+n > t.size {
			return len(buf) - p.offset(t.rank) + p.offset(t.rank+n-t.size)
		}
		return p.offset(t.rank+n) - p.offset(t.rank)
	}
	run := t.lane.alloc(len(buf))
	copy(run, p.of(buf, t.rank))
	for held := 1; held < t.size; held *= 2 {
		n := min(held, t.size-held)
		t.exchange(run[:end(n)], t.ahead(-held), run[end(held):end(held+n)], t.ahead(held))
	}
	rotateRight(buf, run, p.offset(t.rank))
}
