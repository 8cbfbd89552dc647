package coll

// Direct all-to-all: every pair exchanges one message, in batches that start at
// different peers on each rank. Empty parts are sent too, so that two ranks
// that disagree on a count always find out.
//
// Applies: to Alltoallv, and wherever Bruck's all-to-all does not.
// Cost: (p-1)·α + nβ·(p-1)/p.

func (t *team) alltoallDirect(dst, src []byte, dstParts, srcParts parts) {
	copy(dstParts.of(dst, t.rank), srcParts.of(src, t.rank))
	t.eachPeer(func(to, from int) {
		t.recv(dstParts.of(dst, from), from)
		t.send(srcParts.of(src, to), to)
	})
}
