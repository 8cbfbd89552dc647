package datatype

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestATilingMatchesItsOffsets(t *testing.T) {
	const tiles = 4
	for seed := range uint64(3000) {
		rng := rand.New(rand.NewPCG(seed, 0))
		l, inTile := randomTree(rng, 3)
		if l.Size() == 0 {
			continue
		}
		origin, stride := rng.IntN(5), 1+rng.IntN(2*l.Extent()) // so tiles may overlap
		tiling := Tile(Typemap{layout: l, origin: origin}.Resized(0, stride))
		var offsets []int
		for i := range tiles * len(inTile) {
			offsets = append(offsets, origin+i/len(inTile)*stride+inTile[i%len(inTile)])
		}
		from := rng.IntN(len(offsets))
		n := 1 + rng.IntN(len(offsets)-from)

		var placed []int
		start, place := tiling.Place(from, n)
		place.Runs(0, n, func(offset, length int) bool {
			for i := range length {
				placed = append(placed, start+offset+i)
			}
			return true
		})
		if !slices.Equal(placed, offsets[from:][:n]) || tiling.Offset(from) != offsets[from] {
			t.Fatalf("seed %d: %d bytes from %d are placed at %v, not as in %v", seed, n, from, placed, offsets)
		}
		if _, apart := tiling.Order(); apart != ascends(inTile) || tiling.Ascends(from, n) && !ascends(placed) {
			t.Fatalf("seed %d: wrong order for %v", seed, offsets)
		}
		if tiling.Ascends(0, len(offsets)) != ascends(offsets) {
			t.Fatalf("seed %d: wrong order for all of %v", seed, offsets)
		}
		end := rng.IntN(slices.Max(offsets) + 1)
		if got, want := tiling.Before(end), slices.IndexFunc(offsets, func(o int) bool { return o >= end }); got != want {
			t.Fatalf("seed %d: %d bytes of %v lie before %d, not %d", seed, want, offsets, end, got)
		}
	}
}

func ascends(offsets []int) bool {
	return slices.IsSorted(offsets) && len(slices.Compact(slices.Clone(offsets))) == len(offsets)
}
