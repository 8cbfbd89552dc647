package datatype

import "slices"

// A Tiling is endless copies of a typemap, one extent apart, as in the view of a file. It holds some bytes.
type Tiling struct {
	tile   Typemap
	stride int
	order  runOrder
}

// Tile returns the tiling of m, whose size must be positive and whose extent must not be negative.
func Tile(m Typemap) Tiling { return Tiling{m, m.upper - m.lower, m.layout.order()} }

// Order describes one tile: whether no run starts before the one ahead of it, and whether none starts before that ends.
func (t Tiling) Order() (sorted, apart bool) { return t.order.sorted, t.order.apart }

// Ascends reports whether each of n bytes from position from on lies beyond the one before it.
func (t Tiling) Ascends(from, n int) bool {
	size := t.tile.Size()
	return t.order.repeated((from%size+n-1)/size+1, t.stride).apart
}

// Place returns where n bytes from position from on lie, counted from the offset that it also returns.
func (t Tiling) Place(from, n int) (offset int, place *Layout) {
	size := t.tile.Size()
	first, skip := from/size, from%size
	tiles := (skip + n + size - 1) / size
	return t.tile.origin + first*t.stride, Repeat(tiles, t.stride, t.tile.layout).Range(skip, n)
}

// Offset returns where the byte at a position lies.
func (t Tiling) Offset(position int) int {
	offset, place := t.Place(position, 1)
	return offset + place.Extent() - 1
}

// Before returns the position of the first byte that does not lie before offset end.
func (t Tiling) Before(end int) int {
	end -= t.tile.origin
	tiles := 1
	if t.stride > 0 {
		tiles += max(end, 0) / t.stride
	}
	return Repeat(tiles, t.stride, t.tile.layout).Before(end)
}

// Before returns the position of the first byte that does not lie before offset end, or else the size.
func (l *Layout) Before(end int) int {
	switch {
	case end <= 0:
		return 0
	case end >= l.extent:
		return l.size
	case l.inner != nil:
		whole := 0
		if end >= l.inner.extent {
			whole = (end-l.inner.extent)/l.stride + 1
		}
		return whole*l.inner.size + l.inner.Before(end-whole*l.stride)
	case l.parts != nil:
		i := slices.IndexFunc(l.parts, func(p Part) bool { return p.Offset+p.Layout.extent > end })
		p := l.parts[i]
		return l.ends[i] - p.Layout.size + p.Layout.Before(end-p.Offset)
	}
	return end
}

// A runOrder says how the runs of a layout follow each other.
type runOrder struct {
	first, last, end int // where the first run starts, and where the last starts and ends
	sorted, apart    bool
}

func (l *Layout) order() runOrder {
	switch {
	case l.inner != nil:
		return l.inner.order().repeated(l.size/l.inner.size, l.stride)
	case l.parts != nil:
		o := l.parts[0].Layout.order().shifted(l.parts[0].Offset)
		for _, p := range l.parts[1:] {
			o = o.followedBy(p.Layout.order().shifted(p.Offset))
		}
		return o
	}
	return runOrder{end: l.size, sorted: true, apart: true}
}

func (o runOrder) shifted(by int) runOrder {
	return runOrder{o.first + by, o.last + by, o.end + by, o.sorted, o.apart}
}

func (o runOrder) followedBy(next runOrder) runOrder {
	next.sorted = next.sorted && o.sorted && next.first >= o.last
	next.apart = next.apart && o.apart && next.first >= o.end
	next.first = o.first
	return next
}

func (o runOrder) repeated(count, stride int) runOrder {
	if count < 2 {
		return o
	}
	all := o.followedBy(o.shifted(stride)).shifted((count - 2) * stride)
	all.first = o.first
	return all
}
