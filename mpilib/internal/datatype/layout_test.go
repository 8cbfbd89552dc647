package datatype

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

// randomTree returns a layout whose runs do not overlap, and the offset of each of its bytes.
func randomTree(rng *rand.Rand, depth int) (*Layout, []int) {
	var offsets []int
	shift := func(inner []int, by int) {
		for _, o := range inner {
			offsets = append(offsets, o+by)
		}
	}
	switch kind := rng.IntN(3); {
	case depth == 0 || kind == 0:
		n := []int{0, 1, 4, 8, 13}[rng.IntN(5)]
		for i := range n {
			offsets = append(offsets, i)
		}
		return Bytes(n), offsets
	case kind == 1:
		inner, bytes := randomTree(rng, depth-1)
		count, stride := rng.IntN(5), inner.Extent()+rng.IntN(3)
		for i := range count {
			shift(bytes, i*stride)
		}
		return Repeat(count, stride, inner), offsets
	}
	parts, contents, end := make([]Part, rng.IntN(4)), make([][]int, 4), 0
	for _, i := range rng.Perm(len(parts)) {
		parts[i].Layout, contents[i] = randomTree(rng, depth-1)
		parts[i].Offset = end + rng.IntN(3)
		end = parts[i].Offset + parts[i].Layout.Extent()
	}
	for i, p := range parts {
		shift(contents[i], p.Offset)
	}
	return Join(parts...), offsets
}

func TestAnyRangeOfAnyLayoutMatchesItsOffsets(t *testing.T) {
	for seed := range uint64(3000) {
		rng := rand.New(rand.NewPCG(seed, 0))
		l, offsets := randomTree(rng, 4)
		if l.Size() != len(offsets) || l.Extent() != slices.Max(append(offsets, -1))+1 {
			t.Fatalf("seed %d: size %d and extent %d for offsets %v", seed, l.Size(), l.Extent(), offsets)
		}
		from := rng.IntN(l.Size() + 1)
		offsets = offsets[from:][:rng.IntN(l.Size()-from+1)]
		memory, wantMemory, wantPacked := make([]byte, l.Extent()), make([]byte, l.Extent()), []byte{}
		for i := range memory {
			memory[i] = byte(i%255 + 1)
		}
		for _, o := range offsets {
			wantMemory[o], wantPacked = memory[o], append(wantPacked, memory[o])
		}

		packed := make([]byte, len(offsets))
		l.Pack(packed, memory, from)
		clear(memory)
		l.Unpack(memory, packed, from)
		var walked []int
		l.Runs(from, len(offsets), func(offset, length int) bool {
			for i := range length {
				walked = append(walked, offset+i)
			}
			return true
		})
		if !bytes.Equal(packed, wantPacked) || !bytes.Equal(memory, wantMemory) || !slices.Equal(walked, offsets) {
			t.Fatalf("seed %d: packed %v, unpacked %v and walked %v for offsets %v", seed, packed, memory, walked, offsets)
		}
	}
}
