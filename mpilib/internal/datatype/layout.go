package datatype

import "sort"

// Layout is a sequence of runs of bytes, placed relative to the start of a slice.
type Layout struct {
	size, extent int

	// A repetition has inner, a list has parts, and a single run has neither.
	inner  *Layout
	stride int
	parts  []Part
	ends   []int // ends[i] is the total size of parts[:i+1]
}

// Part is a layout shifted by Offset bytes.
type Part struct {
	Offset int
	Layout *Layout
}

// Bytes returns a single run of n bytes.
func Bytes(n int) *Layout { return &Layout{size: n, extent: n} }

// Repeat returns count copies of inner, each stride bytes after the last.
func Repeat(count, stride int, inner *Layout) *Layout {
	switch {
	case count == 0 || inner.size == 0:
		return Bytes(0)
	case count == 1:
		return inner
	case inner.Contiguous() && stride == inner.size:
		return Bytes(count * stride)
	}
	return &Layout{size: count * inner.size, extent: (count-1)*stride + inner.extent, inner: inner, stride: stride}
}

// Join returns the parts one after another, wherever they lie in memory.
func Join(parts ...Part) *Layout {
	l := new(Layout)
	for _, p := range parts {
		if p.Layout.size == 0 {
			continue
		}
		l.size += p.Layout.size
		l.extent = max(l.extent, p.Offset+p.Layout.extent)
		l.parts = append(l.parts, p)
		l.ends = append(l.ends, l.size)
	}
	if len(l.parts) == 1 && l.parts[0].Offset == 0 {
		return l.parts[0].Layout
	}
	return l
}

// Shift is Join for one part, with one allocation at most.
func (l *Layout) Shift(offset int) *Layout {
	if offset == 0 || l.size == 0 {
		return l
	}
	shifted := &struct {
		Layout
		part [1]Part
		end  [1]int
	}{part: [1]Part{{offset, l}}, end: [1]int{l.size}}
	shifted.Layout = Layout{size: l.size, extent: offset + l.extent, parts: shifted.part[:], ends: shifted.end[:]}
	return &shifted.Layout
}

// Size returns the number of bytes in the message.
func (l *Layout) Size() int { return l.size }

// Extent returns the length of the shortest slice that holds the layout.
func (l *Layout) Extent() int { return l.extent }

// Contiguous reports whether l is a single run at offset 0.
func (l *Layout) Contiguous() bool { return l.inner == nil && l.parts == nil }

// OneRun reports whether l is a single run at any offset.
func (l *Layout) OneRun() bool {
	return l.Contiguous() || len(l.parts) == 1 && l.parts[0].Layout.OneRun()
}

// Runs calls yield with the offset and length of each run that holds the n bytes
// of the message from position from on, in order, until yield returns false.
// It reports whether it reached the end.
func (l *Layout) Runs(from, n int, yield func(offset, length int) bool) bool {
	return l.runs(0, from, n, yield)
}

func (l *Layout) runs(base, from, n int, yield func(offset, length int) bool) bool {
	switch {
	case n == 0:
	case l.inner != nil:
		each := l.inner.size
		for at, skip := base+from/each*l.stride, from%each; n > 0; at, skip = at+l.stride, 0 {
			step := min(each-skip, n)
			if !l.inner.runs(at, skip, step, yield) {
				return false
			}
			n -= step
		}
	case l.parts != nil:
		for i := sort.SearchInts(l.ends, from+1); n > 0; i++ {
			p := l.parts[i]
			step := min(l.ends[i]-from, n)
			if !p.Layout.runs(base+p.Offset, from-l.ends[i]+p.Layout.size, step, yield) {
				return false
			}
			from, n = from+step, n-step
		}
	default:
		return yield(base+from, n)
	}
	return true
}
