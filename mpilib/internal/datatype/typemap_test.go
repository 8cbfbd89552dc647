package datatype

import (
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// typemapModel is a typemap as a list of displacements, one for each byte.
type typemapModel struct {
	bytes        []int
	lower, upper []int // of each part that has bounds
}

func (m *typemapModel) add(other typemapModel, displacement int) {
	for _, at := range other.bytes {
		m.bytes = append(m.bytes, displacement+at)
	}
	if len(other.lower) > 0 {
		m.lower = append(m.lower, displacement+slices.Min(other.lower))
		m.upper = append(m.upper, displacement+slices.Max(other.upper))
	}
}

func randomTypemap(rng *rand.Rand, depth int) (Typemap, typemapModel) {
	var model typemapModel
	switch choice := rng.IntN(4); {
	case depth == 0 || choice == 0:
		return Basic(4), typemapModel{[]int{0, 1, 2, 3}, []int{0}, []int{4}}
	case choice == 1:
		inner, innerModel := randomTypemap(rng, depth-1)
		count, stride := rng.IntN(4), rng.IntN(41)-20
		for i := range count {
			model.add(innerModel, i*stride)
		}
		return inner.Repeat(count, stride), model
	case choice == 2:
		inner, model := randomTypemap(rng, depth-1)
		lower, extent := rng.IntN(21)-10, rng.IntN(30)
		model.lower, model.upper = []int{lower}, []int{lower + extent}
		return inner.Resized(lower, extent), model
	}
	blocks := make([]Block, rng.IntN(4))
	for i := range blocks {
		inner, innerModel := randomTypemap(rng, depth-1)
		blocks[i] = Block{rng.IntN(101) - 50, inner}
		model.add(innerModel, blocks[i].Displacement)
	}
	return Struct(blocks...), model
}

func TestTypemapsSelectWhatTheirDisplacementsName(t *testing.T) {
	const middle = 1 << 14
	memory, err := unix.Mmap(-1, 0, 2*middle, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(memory) }() // nothing is left to check
	_, _ = rand.NewChaCha8([32]byte{}).Read(memory)
	base := uintptr(unsafe.Pointer(&memory[middle]))

	for seed := range uint64(3000) {
		rng := rand.New(rand.NewPCG(seed, 0))
		m, model := randomTypemap(rng, 4)
		lower, extent := m.Bounds()
		if len(model.lower) > 0 && (lower != slices.Min(model.lower) || lower+extent != slices.Max(model.upper)) {
			t.Fatalf("seed %d: the bounds are %d and %d, want those of %+v", seed, lower, lower+extent, model)
		}
		count := rng.IntN(4)
		var want []byte
		for i := range count {
			for _, at := range model.bytes {
				want = append(want, memory[middle+i*extent+at])
			}
		}
		absolute := Struct(Block{int(base), m})
		for _, b := range []Buffer{m.At(base, count, Type{}), absolute.At(0, count, Type{})} {
			got := make([]byte, b.Size())
			b.Pack(got, 0)
			if !slices.Equal(got, want) {
				t.Fatalf("seed %d: packed %x, want %x", seed, got, want)
			}
		}
	}
}

func TestALongRepetitionRunsBackwards(t *testing.T) {
	const count = 1<<30 + 5
	m := Basic(1).Repeat(count, -1)
	if lower, extent := m.Bounds(); m.Size() != count || lower != 1-count || extent != count {
		t.Fatalf("it has %d bytes, from %d for %d", m.Size(), lower, extent)
	}
	last := make([]byte, 7)
	m.layout.Pack(last, []byte("abcdefg"), count-len(last))
	if string(last) != "gfedcba" {
		t.Errorf("it ends with %q", last)
	}
}
