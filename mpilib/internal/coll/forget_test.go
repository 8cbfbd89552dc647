package coll

import "testing"

func TestForgetLeavesNothingForEachRank(t *testing.T) {
	h := &hierarchy{placement: placeRanks(0, 8, func(rank int) int { return rank % 2 })}
	r := &Runner{top: h}
	r.Alloc(1 << 10)
	h.ranksByNode()
	r.Forget()
	if r.scratch != nil || h.places != nil || h.order != nil {
		t.Errorf("the runner keeps %d bytes, %d places and %d ranks", len(r.scratch), len(h.places), len(h.order))
	}
	if second := h.ranksByNode()[1]; second != 2 {
		t.Errorf("afterwards the first node's second rank is %d", second)
	}
}
