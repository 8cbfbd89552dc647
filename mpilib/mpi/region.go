package mpi

import (
	"cmp"
	"math"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// A Region names elements of an array that lies elsewhere, in a [Window] or a
// [File], as a [Buffer] names elements of a slice. The two are paired off in
// order, so they must hold equally many elements, but need not have one shape.
//
// A Region is immutable, and mistakes in making one surface where it is used.
// The zero value is At(0).
type Region struct {
	_ [0]func() // incomparable

	origin   int
	elements *datatype.Layout // counts elements, not bytes, from origin; nil for At
	regionFlaws
}

// regionFlaws keeps a Region to four fields and four words, which the compiler holds in
// registers. Copying a larger one would take a fifth of the time of a short Put.
type regionFlaws struct {
	err       *regionError
	unordered bool // some element comes after one with a higher index
	repeats   bool // some element comes twice
}

// A regionError is an error in one word.
type regionError struct{ error }

func (e *regionError) Unwrap() error { return e.error }

func invalidRegion(err error) (r Region) {
	r.err = &regionError{err}
	return r
}

// At returns the region that starts at index and has as many consecutive
// elements as the buffer that it is used with.
func At(index int) Region {
	if index < 0 {
		return invalidRegion(invalid("At: index is %d; it must not be negative", index))
	}
	return Region{origin: index}
}

// Box returns a rectangular part of an array of the given shape: size[d]
// elements from start[d] on, along each dimension d. The array is in row-major
// order, so its last index varies fastest.
func Box(shape, start, size []int) Region { return boxRegion("Box", shape, start, size) }

// Blocks returns lengths[i] consecutive elements from starts[i] on, for each i
// in turn. If lengths is nil, every block is one element.
func Blocks(starts, lengths []int) Region { return blocksRegion("Blocks", starts, lengths) }

func boxRegion(caller string, shape, start, size []int) Region {
	if len(start) != len(shape) || len(size) != len(shape) {
		return invalidRegion(invalid("%s: shape has %d dimensions, but start has %d and size has %d", caller, len(shape), len(start), len(size)))
	}
	if _, err := volume(caller+": shape", shape); err != nil {
		return invalidRegion(err)
	}
	r, stride := Region{elements: datatype.Bytes(1)}, 1
	for d := len(shape) - 1; d >= 0; d-- {
		switch {
		case start[d] < 0 || start[d] > shape[d]:
			return invalidRegion(invalid("%s: start[%d] is %d, outside shape[%[2]d] = %[4]d", caller, d, start[d], shape[d]))
		case size[d] < 0 || size[d] > shape[d]-start[d]:
			return invalidRegion(invalid("%s: size[%d] is %d, but shape[%[2]d] leaves room for 0 to %[4]d", caller, d, size[d], shape[d]-start[d]))
		}
		r.elements = datatype.Repeat(size[d], stride, r.elements)
		r.origin += start[d] * stride
		stride *= shape[d]
	}
	if r.elements.Size() == 0 {
		r.origin = 0
	}
	return r
}

// volume returns the number of elements in an array of the given shape.
func volume(name string, shape []int) (int, error) {
	product := 1
	for d, n := range shape {
		if n < 0 {
			return 0, invalid("%s[%d] is %d; it must not be negative", name, d, n)
		}
		if n > 0 && product > math.MaxInt/n {
			return 0, invalid("%s %v has more elements than an int can count", name, shape)
		}
		product *= n
	}
	return product, nil
}

func blocksRegion(caller string, starts, lengths []int) Region {
	if lengths != nil && len(lengths) != len(starts) {
		return invalidRegion(invalid("%s: starts has %d entries, but lengths has %d", caller, len(starts), len(lengths)))
	}
	var r Region
	parts := make([]datatype.Part, 0, len(starts))
	block, end, total := datatype.Bytes(1), 0, 0
	for i, start := range starts {
		length := 1
		if lengths != nil {
			length = lengths[i]
		}
		switch {
		case start < 0:
			return invalidRegion(invalid("%s: starts[%d] is %d; it must not be negative", caller, i, start))
		case length < 0:
			return invalidRegion(invalid("%s: lengths[%d] is %d; it must not be negative", caller, i, length))
		case length > math.MaxInt-max(start, total):
			return invalidRegion(invalid("%s: starts[%d] and its length reach past what an int can count", caller, i))
		case length == 0:
			continue
		case length != block.Size():
			block = datatype.Bytes(length)
		}
		r.unordered = r.unordered || start < end
		end, total = start+length, total+length
		parts = append(parts, datatype.Part{Offset: start, Layout: block})
	}
	r.elements = datatype.Join(parts...)
	if r.unordered {
		sorted := slices.SortedFunc(slices.Values(parts), func(a, b datatype.Part) int { return cmp.Compare(a.Offset, b.Offset) })
		for i, p := range sorted[1:] {
			r.repeats = r.repeats || p.Offset < sorted[i].Offset+sorted[i].Layout.Size()
		}
	}
	return r
}

// place returns where count elements of the given size lie, in bytes.
func (r Region) place(count, size int) (*datatype.Layout, error) {
	if r.err != nil {
		return nil, r.err
	}
	elements := r.elements
	if elements == nil {
		elements = datatype.Bytes(count)
	}
	if elements.Size() != count {
		return nil, invalid("the region at has %d elements, but the buffer has %d", elements.Size(), count)
	}
	if limit := math.MaxInt / max(size, 1); elements.Extent() > limit-r.origin || count > limit {
		return nil, invalid("the region at reaches past the last byte that an int can count")
	}
	return elements.Scale(size).Shift(r.origin * size), nil
}
