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
	for end := offset + length; offset < end; {
		n := min(end-offset, 64-offset%64)
		c[offset/64] |= ^uint64(0) >> (64 - n) << (offset % 64)
		offset += n
	}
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
	for ; offset < 64*len(c); offset += 64 - offset%64 {
		word := c[offset/64]
		if !covered {
			word = ^word
		}
		if rest := word >> (offset % 64); rest != 0 {
			return offset + bits.TrailingZeros64(rest)
		}
	}
	return offset
}
