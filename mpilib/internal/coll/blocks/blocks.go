// Package blocks cuts byte buffers into the pieces that collective algorithms move. It holds no state.
package blocks

// A Partition cuts a buffer into blocks, one for each rank. It has no more than
// four words, so that the compiler keeps it in registers.
type Partition struct {
	Unit   int     // bytes
	Ranges []Range // by rank; nil if each block is one unit, and they lie end to end
}

// A Range is where one block lies, in units.
type Range struct{ Start, End int }

// Ranges returns the ranges of blocks of the given lengths, in the memory of room if that suffices.
// They start at displs or, if that is nil, lie end to end.
func Ranges(room []Range, counts, displs []int) []Range {
	ranges, start := room[:0], 0
	for i, n := range counts {
		if displs != nil && n > 0 { // the displacement of an empty block may lie outside the buffer
			start = displs[i]
		}
		ranges = append(ranges, Range{start, start + n})
		start += n
	}
	return ranges
}

// Of returns block i of buf.
func (p Partition) Of(buf []byte, i int) []byte {
	if p.Ranges == nil {
		return At(buf, i, p.Unit)
	}
	return buf[p.Ranges[i].Start*p.Unit : p.Ranges[i].End*p.Unit]
}

// Packed reports whether the blocks lie end to end from the start of the buffer.
func (p Partition) Packed() bool {
	end := 0
	for _, r := range p.Ranges {
		if r.Start != end {
			return false
		}
		end = r.End
	}
	return true
}

// Offset returns the length of the first n blocks of a packed partition.
func (p Partition) Offset(n int) int {
	if p.Ranges == nil || n == 0 {
		return n * p.Unit
	}
	return p.Ranges[n-1].End * p.Unit
}

// Longest returns the length of the longest block.
func (p Partition) Longest() int {
	if p.Ranges == nil {
		return p.Unit
	}
	longest := 0
	for _, r := range p.Ranges {
		longest = max(longest, r.End-r.Start)
	}
	return longest * p.Unit
}

// At returns the i'th block of n bytes.
func At(buf []byte, i, n int) []byte { return buf[i*n : (i+1)*n] }

// Clip returns as much of the n bytes at offset as buf holds.
func Clip(buf []byte, offset, n int) []byte {
	return buf[min(offset, len(buf)):min(offset+n, len(buf))]
}

// Same reports whether a and b start at the same address.
func Same(a, b []byte) bool { return len(a) > 0 && len(b) > 0 && &a[0] == &b[0] }

// Move copies src to dst unless they are the same memory.
func Move(dst, src []byte) {
	if !Same(dst, src) {
		copy(dst, src)
	}
}

// RoundUp returns the first multiple that is at least n.
func RoundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }
