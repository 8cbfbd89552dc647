package datatype

import "sort"

// Range returns the layout of n bytes of the message from position from on,
// over the same memory. Whole repetitions stay repetitions, so it is cheap.
func (l *Layout) Range(from, n int) *Layout {
	switch {
	case n == 0:
		return Bytes(0)
	case n == l.size:
		return l
	case l.inner != nil:
		each := l.inner.size
		first, skip := from/each, from%each
		head := min(each-skip, n)
		whole, tail := (n-head)/each, (n-head)%each
		return Join(
			Part{first * l.stride, l.inner.Range(skip, head)},
			Part{(first + 1) * l.stride, Repeat(whole, l.stride, l.inner)},
			Part{(first + 1 + whole) * l.stride, l.inner.Range(0, tail)},
		)
	case l.parts != nil:
		var parts []Part
		for i := sort.SearchInts(l.ends, from+1); n > 0; i++ {
			p := l.parts[i]
			step := min(l.ends[i]-from, n)
			parts = append(parts, Part{p.Offset, p.Layout.Range(from-l.ends[i]+p.Layout.size, step)})
			from, n = from+step, n-step
		}
		return Join(parts...)
	}
	return Join(Part{from, Bytes(n)})
}

// Scale returns the layout in which each byte of l has become factor bytes.
func (l *Layout) Scale(factor int) *Layout {
	switch {
	case factor == 1:
		return l
	case l.inner != nil:
		return Repeat(l.size/l.inner.size, l.stride*factor, l.inner.Scale(factor))
	case l.parts != nil:
		parts := make([]Part, len(l.parts))
		for i, p := range l.parts {
			parts[i].Offset = p.Offset * factor
			if i > 0 && p.Layout == l.parts[i-1].Layout {
				parts[i].Layout = parts[i-1].Layout
			} else {
				parts[i].Layout = p.Layout.Scale(factor)
			}
		}
		return Join(parts...)
	}
	return Bytes(l.size * factor)
}
