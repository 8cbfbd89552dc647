package core

import (
	"iter"
	"math/bits"
	"slices"
)

// A coverage has a bit for each byte of a stripe, set if some rank writes it.
type coverage []uint64

// reset returns c with room for size bytes, none of them covered. One bit more ends the last run.
func (c coverage) reset(size int) coverage {
	words := size/64 + 1
	c = slices.Grow(c[:0], words)[:words]
	clear(c)
	return c
}

func (c coverage) add(offset, length int) {
	const all = ^uint64(0)
	end := offset + length
	first, last := offset/64, end/64
	head, tail := all<<(offset%64), ^(all << (end % 64))
	if first == last {
		c[first] |= head & tail
		return
	}
	c[first] |= head
	whole := c[first+1 : last]
	for i := range whole {
		whole[i] = all
	}
	c[last] |= tail
}

// runs yields the offset and length of each longest run of covered bytes, in order.
func (c coverage) runs() iter.Seq2[int, int] {
	return func(yield func(offset, length int) bool) {
		for start := c.next(0, true); start < 64*len(c); {
			end := c.next(start, false)
			if !yield(start, end-start) {
				return
			}
			start = c.next(end, true)
		}
	}
}

// next returns the first byte from offset on that is covered, or that is not. If there is none, it returns the number of bits.
func (c coverage) next(offset int, covered bool) int {
	var invert uint64
	if !covered {
		invert = ^invert
	}
	wanted := ^uint64(0) << (offset % 64)
	for i := offset / 64; i < len(c); i++ {
		if found := (c[i] ^ invert) & wanted; found != 0 {
			return 64*i + bits.TrailingZeros64(found)
		}
		wanted = ^uint64(0)
	}
	return 64 * len(c)
}
