package coll

// Direct gather and scatter: the root exchanges one message with each rank.
//
// Applies: from directFrom bytes a rank, where relaying costs more than it
// saves, and to Gatherv and Scatterv, whose counts only the root knows.
// Cost: (p-1)·α + nβ·(p-1)/p.

func (t *team) gatherDirect(dst, src []byte, p parts, root int) {
	if t.rank != root {
		t.put(src, root)
		return
	}
	move(p.of(dst, root), src)
	t.eachPeer(func(_, from int) { t.recv(p.of(dst, from), from) })
}

func (t *team) scatterDirect(dst, src []byte, p parts, root int) {
	if t.rank != root {
		t.get(dst, root)
		return
	}
	move(dst, p.of(src, root))
	t.eachPeer(func(to, _ int) { t.send(p.of(src, to), to) })
}

// eachPeer calls start with the ranks at each distance ahead and behind, and
// completes the transfers that it starts, a batch at a time.
func (t *team) eachPeer(start func(to, from int)) {
	for distance := 1; distance < t.size; distance++ {
		start(t.ahead(distance), t.ahead(-distance))
		if distance%directBatchSize == 0 {
			t.wait()
		}
	}
	t.wait()
}
