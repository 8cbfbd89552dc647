//go:build cgo

package binding

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// An element is an entry of a type map, as the standard writes it out.
type element struct{ at, size int }

func placed(elements []element, displacement, count, stride int) (all []element) {
	for i := range count {
		for _, e := range elements {
			all = append(all, element{displacement + i*stride + e.at, e.size})
		}
	}
	return all
}

// randomShape returns a shape with its type map. Blocks may be empty, overlap or run backwards.
func randomShape(random *rand.Rand, depth int) (*shape, []element) {
	if depth == 0 {
		size := 1 << random.IntN(4)
		return basicShape(&operand{size: size}), []element{{0, size}}
	}
	var blocks []block
	var elements []element
	end := 0
	for range 1 + random.IntN(3) {
		inner, innerElements := randomShape(random, random.IntN(depth))
		b := inner.row(end, random.IntN(4)) // often adjacent, so that runs merge
		if random.IntN(2) == 0 {
			b.displacement, b.stride = random.IntN(80)-40, random.IntN(40)-20
		}
		end = b.displacement + b.count*b.stride
		blocks = append(blocks, b)
		elements = append(elements, placed(innerElements, b.displacement, b.count, b.stride)...)
	}
	s := compose(blocks...)
	if random.IntN(4) == 0 {
		s = s.resized(random.IntN(20)-10, random.IntN(60)-20)
	}
	return s, elements
}

func TestAShapeSelectsAndCountsWhatItsTypeMapSays(t *testing.T) {
	const size = 1 << 18
	base := allocate(size)
	defer release(base)
	memory := base.bytes(size)
	for i := range memory {
		memory[i] = byte(rand.Uint32())
	}
	origin := len(memory) / 2
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		s, elements := randomShape(random, 3)
		count := 1 + random.IntN(3)
		var want []byte
		for i, e := range placed(elements, origin, count, s.extent()) {
			if n, whole := s.elementsIn(len(want)); n != i || !whole || s.bytesOf(i) != len(want) {
				t.Fatalf("seed %d: %d elements take %d bytes, but got %d (%t) and %d", seed, i, len(want), n, whole, s.bytesOf(i))
			}
			if _, whole := s.elementsIn(len(want) + 1); whole != (e.size == 1) {
				t.Fatalf("seed %d: one byte of element %d, which has %d, is whole: %t", seed, i, e.size, whole)
			}
			want = append(want, memory[e.at:e.at+e.size]...)
		}
		if got := copyOf(s.at(base.plus(origin), count)).Bytes; !slices.Equal(got, want) {
			t.Fatalf("seed %d: %d copies of %v pack as %v, want %v", seed, count, elements, got, want)
		}
	}
}

func TestExplicitBoundsOutrankTheData(t *testing.T) {
	double, char := basicShape(&operand{size: 8}), basicShape(&operand{size: 1})
	for name, test := range map[string]struct {
		s             *shape
		lower, extent int
	}{
		"padded":   {compose(double.row(0, 1), char.row(8, 1)).padded(), 0, 16},
		"resized":  {compose(double.resized(-1, 4).row(16, 2), char.row(40, 1)).padded(), 15, 8},
		"empty":    {compose(double.row(64, 0)), 0, 0},
		"no bytes": {compose(compose().resized(0, 4).row(8, 2)), 8, 8},
	} {
		if test.s.lower.at != test.lower || test.s.extent() != test.extent {
			t.Errorf("%s: got %d and %d, want %d and %d", name, test.s.lower.at, test.s.extent(), test.lower, test.extent)
		}
	}
}
