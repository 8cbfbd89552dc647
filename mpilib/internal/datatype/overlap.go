package datatype

import (
	"cmp"
	"slices"
	"unsafe"
)

// Overlap reports whether a and b share a byte.
func Overlap(a, b []byte) bool {
	x, y := uintptr(unsafe.Pointer(unsafe.SliceData(a))), uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	return len(a) > 0 && len(b) > 0 && x < y+uintptr(len(b)) && y < x+uintptr(len(a))
}

// An Access is bytes of memory that a call reads or writes.
type Access struct {
	Memory  []byte
	Layout  *Layout // nil means all of Memory
	Written bool
}

func (a Access) size() int {
	if a.Layout == nil {
		return len(a.Memory)
	}
	return a.Layout.size
}

// run returns the address and length of the run that holds the message's byte at position from.
func (a Access) run(from int) (address uintptr, length int) {
	offset, length := from, a.size()-from
	if a.Layout != nil {
		a.Layout.Runs(from, length, func(o, n int) bool {
			offset, length = o, n
			return false
		})
	}
	return uintptr(unsafe.Pointer(unsafe.SliceData(a.Memory))) + uintptr(offset), length
}

// Same reports whether a and b are the same bytes in the same order.
func Same(a, b Access) bool {
	if a.size() != b.size() {
		return false
	}
	for from := 0; from < a.size(); {
		x, m := a.run(from)
		y, n := b.run(from)
		if x != y {
			return false
		}
		if a.Layout == b.Layout {
			return true
		}
		from += min(m, n)
	}
	return true
}

// Conflict finds two accesses, i before j, that share a byte which one of them
// writes. Accesses that only interleave, such as two columns of a grid, share none.
// No access that is written may name a byte twice, and the copies in a repetition must not interleave.
//
// It takes time in proportion to the number of runs, unless the accesses lie apart.
func Conflict(accesses []Access) (i, j int, found bool) {
	cursors := make([]cursor, len(accesses))
	for index, a := range accesses {
		if a.Layout != nil {
			a.Memory, a.Layout = a.Memory[:a.Layout.extent], nil
		}
		cursors[index] = cursor{Access: a, index: index}
	}
	_, _, found = sweep(cursors)
	if !found {
		return 0, 0, false
	}
	for index, a := range accesses {
		if a.Layout != nil {
			a.Layout = a.Layout.ascending()
		}
		cursors[index] = cursor{Access: a, index: index}
	}
	return sweep(cursors)
}

// ascending returns the same runs in the order of their offsets.
func (l *Layout) ascending() *Layout {
	if l.Contiguous() {
		return l
	}
	if l.inner != nil {
		return Repeat(l.size/l.inner.size, l.stride, l.inner.ascending())
	}
	parts := slices.Clone(l.parts)
	for i := range parts {
		parts[i].Layout = parts[i].Layout.ascending()
	}
	slices.SortFunc(parts, func(a, b Part) int { return cmp.Compare(a.Offset, b.Offset) })
	return Join(parts...)
}

// A cursor is at one run of an access whose runs ascend.
type cursor struct {
	Access
	index      int
	next       int // position in the message of the run after this one
	start, end uintptr
}

func (c *cursor) advance() bool {
	if c.next == c.size() {
		return false
	}
	address, length := c.run(c.next)
	c.start, c.end = address, address+uintptr(length)
	c.next += length
	return true
}

// A reach is how far the runs seen so far extend, and whose run that is.
type reach struct {
	end   uintptr
	index int
}

// sweep visits all runs in the order of their addresses. It uses cursors as a heap.
func sweep(cursors []cursor) (i, j int, found bool) {
	heap := cursors[:0]
	for _, c := range cursors {
		if c.advance() {
			heap = append(heap, c)
		}
	}
	slices.SortFunc(heap, func(a, b cursor) int { return cmp.Compare(a.start, b.start) })
	var used, written reach
	for len(heap) > 0 {
		c := &heap[0]
		rival := written
		if c.Written {
			rival = used
		}
		if c.start < rival.end {
			return min(c.index, rival.index), max(c.index, rival.index), true
		}
		if c.end > used.end {
			used = reach{c.end, c.index}
		}
		if c.Written {
			written = reach{c.end, c.index}
		}
		if !c.advance() {
			*c = heap[len(heap)-1]
			heap = heap[:len(heap)-1]
		}
		siftDown(heap)
	}
	return 0, 0, false
}

func siftDown(heap []cursor) {
	for parent := 0; ; {
		child := 2*parent + 1
		if child+1 < len(heap) && heap[child+1].start < heap[child].start {
			child++
		}
		if child >= len(heap) || heap[parent].start <= heap[child].start {
			return
		}
		heap[parent], heap[child] = heap[child], heap[parent]
		parent = child
	}
}
