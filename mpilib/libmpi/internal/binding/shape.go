//go:build cgo

package binding

import (
	"math"
	"math/bits"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// A shape is what a datatype says of memory: MPI's type map, with its bounds and its signature. It never changes.
type shape struct {
	typemap datatype.Typemap
	size    int
	isRun   bool // its bytes lie one after another, from trueLower

	lower, upper         bound
	trueLower, trueUpper int
	alignment            int

	members  []member // the signature; none for a basic element
	elements int
	wire     datatype.Type // that all its elements have, or rawBytes
	operand  *operand      // that a predefined operator would combine, or nil if it mixes several
}

// A bound is one end of a shape's extent.
type bound struct {
	at       int
	exists   bool
	explicit bool // it was set by resizing, and so outranks any that the data implies
}

type member struct {
	count int
	*shape
}

// rawBytes matches any type. It stands for MPI_BYTE, MPI_PACKED, and whatever is not one kind of number.
var rawBytes = datatype.Type{Size: 1}

func (s *shape) extent() int { return s.upper.at - s.lower.at }

// product multiplies a count by a size or a distance, or raises an error.
func product(a, b int) int {
	high, low := bits.Mul64(uint64(max(a, -a)), uint64(max(b, -b)))
	if high != 0 || low > math.MaxInt {
		raise(errCount, "%d times %d bytes is more than memory can hold", a, b)
	}
	return a * b
}

// A block is count copies of a shape, each stride bytes after the last.
type block struct {
	displacement, count, stride int
	*shape
}

// row returns a block of copies that lie one extent apart.
func (s *shape) row(displacement, count int) block {
	checkCount(count)
	return block{displacement, count, s.extent(), s}
}

// compose returns the blocks one after another, wherever they lie in memory.
func compose(blocks ...block) *shape {
	s := &shape{isRun: true, alignment: 1, wire: rawBytes}
	var placed []datatype.Block
	for _, b := range blocks {
		if b.count == 0 {
			continue
		}
		reach := product(b.count-1, b.stride)
		first, last := b.displacement+min(reach, 0), b.displacement+max(reach, 0)
		s.lower.extend(b.lower, first, -1)
		s.upper.extend(b.upper, last, +1)
		if b.size > 0 {
			s.addData(b, first+b.trueLower, last+b.trueUpper)
			placed = append(placed, datatype.Block{Displacement: b.displacement, Typemap: b.typemap.Repeat(b.count, b.stride)})
		}
	}
	if s.isRun && s.size > 0 {
		placed = []datatype.Block{{Displacement: s.trueLower, Typemap: datatype.Basic(s.size)}}
	}
	s.typemap = datatype.Struct(placed...).Resized(s.lower.at, s.extent())
	return s
}

// extend moves b outwards, in the given direction, to cover other at an offset.
func (b *bound) extend(other bound, offset, direction int) {
	other.at += offset
	switch {
	case !other.exists || b.explicit && !other.explicit:
	case !b.exists || other.explicit && !b.explicit || (other.at-b.at)*direction > 0:
		*b = other
	}
}

// addData counts the bytes of a block, which lie between start and end.
func (s *shape) addData(b block, start, end int) {
	isRun := b.isRun && (b.count == 1 || b.stride == b.size)
	if s.size == 0 {
		s.trueLower, s.trueUpper = start, start
		s.wire, s.operand = b.wire, b.operand
	}
	s.isRun = s.isRun && isRun && start == s.trueUpper
	s.trueLower, s.trueUpper = min(s.trueLower, start), max(s.trueUpper, end)
	s.alignment = max(s.alignment, b.alignment)
	if s.wire != b.wire {
		s.wire = rawBytes
	}
	if s.operand != b.operand {
		s.operand = nil
	}
	s.size += product(b.count, b.size)
	if s.size < 0 {
		raise(errCount, "the datatype has more bytes than memory can hold")
	}
	s.elements += b.count * b.elements
	if n := len(s.members); n > 0 && s.members[n-1].shape == b.shape {
		s.members[n-1].count += b.count
	} else {
		s.members = append(s.members, member{b.count, b.shape})
	}
}

// resized returns s with explicit bounds.
func (s shape) resized(lower, extent int) *shape {
	s.lower = bound{at: lower, exists: true, explicit: true}
	s.upper = bound{at: lower + extent, exists: true, explicit: true}
	s.typemap = s.typemap.Resized(lower, extent)
	return &s
}

// padded returns s with the padding that a C compiler puts at the end of a struct.
func (s shape) padded() *shape {
	if rest := s.extent() % s.alignment; rest > 0 && !s.upper.explicit {
		s.upper.at += s.alignment - rest
		s.typemap = s.typemap.Resized(s.lower.at, s.extent())
	}
	return &s
}

// elementsIn returns how many basic elements the first bytes of a series of s hold, and whether they end with one.
func (s *shape) elementsIn(bytes int) (elements int, whole bool) {
	if s.size == 0 {
		return 0, bytes == 0
	}
	elements, bytes = bytes/s.size*s.elements, bytes%s.size
	for _, m := range s.members {
		if bytes < m.count*m.size {
			more, whole := m.elementsIn(bytes)
			return elements + more, whole
		}
		elements += m.count * m.elements
		bytes -= m.count * m.size
	}
	return elements, bytes == 0
}

// bytesOf is the inverse of elementsIn.
func (s *shape) bytesOf(elements int) int {
	if s.size == 0 {
		return 0
	}
	bytes := product(elements/s.elements, s.size)
	elements %= s.elements
	for _, m := range s.members {
		if elements < m.count*m.elements {
			return bytes + m.bytesOf(elements)
		}
		bytes += m.count * m.size
		elements -= m.count * m.elements
	}
	return bytes
}

// at returns count copies of s in the program's memory.
func (s *shape) at(base Address, count int) datatype.Buffer {
	size := product(count, s.size)
	switch {
	case size == 0:
		return datatype.Buffer{Type: s.wire}
	case base.isNull() && base.plus(max(s.trueLower, 0)).isNull():
		raise(errBuffer, "the buffer is a null pointer, but holds %d bytes", size)
	case s.isRun && (count == 1 || s.extent() == s.size):
		return datatype.Buffer{Bytes: base.plus(s.trueLower).bytes(size), Type: s.wire}
	}
	return s.typemap.At(uintptr(base), count, s.wire)
}
