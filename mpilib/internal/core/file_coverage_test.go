package core

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestCoverageYieldsTheLongestRunsOfWhatWasAdded(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var c coverage
	for range 2000 {
		size := []int{1, 63, 64, 65, 128, 500}[rng.IntN(6)]
		want, got := make([]byte, size), make([]byte, size)
		c = c.reset(size)
		for range rng.IntN(6) {
			offset := rng.IntN(size) * rng.IntN(2)
			length := min(rng.IntN(200), size-offset)
			c.add(offset, length)
			copy(want[offset:], bytes.Repeat([]byte{1}, length))
		}
		end := -1
		for offset, length := range c.runs() {
			if offset <= end || length == 0 {
				t.Fatalf("%d bytes at %d follow a run that ends at %d", length, offset, end)
			}
			end = offset + length
			copy(got[offset:end], bytes.Repeat([]byte{1}, length))
		}
		if !bytes.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}
