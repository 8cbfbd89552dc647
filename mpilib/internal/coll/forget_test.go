package coll

import "testing"

func TestForgetLeavesNothingForEachRank(t *testing.T) {
	p := placeRanks(0, 8, func(rank int) int { return rank % 2 })
	r := &Runner{top: &hierarchy{placement: p}}
	r.Alloc(1 << 10)
	p.ranksByNode()
	r.Forget()
	if r.scratch != nil || p.places != nil || p.order != nil {
		t.Errorf("the runner keeps %d bytes, %d places and %d ranks", len(r.scratch), len(p.places), len(p.order))
	}
	if second := p.ranksByNode()[1]; second != 2 {
		t.Errorf("afterwards the first node's second rank is %d", second)
	}
}
