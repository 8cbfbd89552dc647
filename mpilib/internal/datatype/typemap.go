package datatype

import "unsafe"

// A Typemap is a datatype in MPI's sense: bytes at displacements, which may be
// negative, from an address that is given later. It has a lower bound and an
// extent, which say how far apart its copies lie. The zero value is empty.
type Typemap struct {
	layout    *Layout // from origin, so that its offsets are not negative; nil if empty
	origin    int     // the lowest displacement of any byte
	lower     int
	upper     int
	hasBounds bool // it holds a byte, or has been resized
}

// Basic returns the typemap of one element of the given size.
func Basic(size int) Typemap { return Typemap{layout: Bytes(size), upper: size, hasBounds: true} }

// Size returns the number of bytes in m.
func (m Typemap) Size() int {
	if m.layout == nil {
		return 0
	}
	return m.layout.size
}

// Bounds returns m's lower bound and extent.
func (m Typemap) Bounds() (lower, extent int) { return m.lower, m.upper - m.lower }

// Resized returns m with other bounds.
func (m Typemap) Resized(lower, extent int) Typemap {
	m.lower, m.upper = lower, lower+extent
	m.hasBounds = true
	return m
}

// Repeat returns count copies of m, each stride bytes after the last. stride may be negative.
func (m Typemap) Repeat(count, stride int) Typemap {
	if count == 0 || !m.hasBounds {
		return Typemap{}
	}
	if stride < 0 && count > 1 {
		return m.repeatBackwards(count, stride)
	}
	if m.layout != nil {
		m.layout = Repeat(count, stride, m.layout)
	}
	m.upper += (count - 1) * stride
	return m
}

// repeatBackwards lists the copies, since a Layout repeats only forwards. The two
// halves share one description, so that its memory grows with the logarithm of count.
func (m Typemap) repeatBackwards(count, stride int) Typemap {
	half := count / 2
	each := m.Repeat(half, stride)
	rest := m.Repeat(count%2, stride)
	return Struct(Block{0, each}, Block{half * stride, each}, Block{2 * half * stride, rest})
}

// A Block is a typemap at a displacement in bytes.
type Block struct {
	Displacement int
	Typemap
}

// Struct returns the blocks one after another, wherever they lie in memory.
func Struct(blocks ...Block) Typemap {
	var m Typemap
	var parts []Part
	for _, b := range blocks {
		if b.hasBounds {
			m = m.covering(b.Displacement+b.lower, b.Displacement+b.upper)
		}
		if b.Size() == 0 {
			continue
		}
		start := b.Displacement + b.origin
		if len(parts) == 0 || start < m.origin {
			m.origin = start
		}
		parts = append(parts, Part{start, b.layout})
	}
	for i := range parts {
		parts[i].Offset -= m.origin
	}
	m.layout = Join(parts...)
	return m
}

func (m Typemap) covering(lower, upper int) Typemap {
	if m.hasBounds {
		lower, upper = min(lower, m.lower), max(upper, m.upper)
	}
	return m.Resized(lower, upper-lower)
}

// Layout returns count copies of m, one extent apart, as a layout that begins at their
// lowest byte, and the displacement of that byte. There must be at least one.
func (m Typemap) Layout(count int) (l *Layout, displacement int) {
	all := m.Repeat(count, m.upper-m.lower)
	return all.layout, all.origin
}

// At returns count copies of m, one extent apart, from base on. The memory is not Go's. The displacements
// may be addresses, as with MPI_BOTTOM, so base is an integer: Go rejects a small pointer when a stack grows.
func (m Typemap) At(base uintptr, count int, element Type) Buffer {
	all := m.Repeat(count, m.upper-m.lower)
	b := Buffer{Type: element}
	if all.Size() == 0 {
		return b
	}
	b.Bytes = unsafe.Slice((*byte)(unsafe.Add(nil, base+uintptr(all.origin))), all.layout.extent)
	if !all.layout.Contiguous() {
		b.Layout = all.layout
	}
	return b
}
