package rma

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestRegionsAgreeWithAMapOfBytes(t *testing.T) {
	const span, longest = 64, 8
	random := rand.New(rand.NewPCG(1, 2))
	var r regions
	var attached [span + longest]bool
	lengths := map[uint64]uint64{}
	for range 5000 {
		start, length := random.Uint64N(span), 1+random.Uint64N(longest)
		bytes := attached[start : start+length]
		if got, want := r.cover(start, length), !slices.Contains(bytes, false); got != want {
			t.Fatalf("%v cover %d bytes at %d: %t", r.sorted, length, start, got)
		}
		if old, exists := lengths[start]; exists != (r.remove(start) == nil) {
			t.Fatalf("removing %d, which exists: %t", start, exists)
		} else if exists {
			clear(attached[start : start+old])
			delete(lengths, start)
			continue
		}
		free := !slices.Contains(bytes, true)
		if err := r.add(start, length); free != (err == nil) {
			t.Fatalf("adding %d bytes at %d to %v: %v", length, start, r.sorted, err)
		}
		if free {
			copy(bytes, slices.Repeat([]bool{true}, len(bytes)))
			lengths[start] = length
		}
	}
	if r.cover(r.sorted[0].start+1, math.MaxUint64) {
		t.Error("a length that wraps is covered")
	}
}
