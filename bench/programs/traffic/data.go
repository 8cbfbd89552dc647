package main

import (
	"bytes"
	"unsafe"
)

// period is prime, so that a block delivered at the wrong offset shows.
const period = 251

// A buffer is reused from command to command, so that page faults are not timed.
type buffer []byte

// take returns the first size bytes, with every page in memory.
func (b *buffer) take(size int) []byte {
	const smallestPageAligned = 64 << 10
	if *b == nil || len(*b) < size {
		*b = make([]byte, max(size, smallestPageAligned))
		fill(*b, 1)
	}
	return (*b)[:size]
}

func (b *buffer) takeFloats(size int) []float64 {
	return unsafe.Slice((*float64)(unsafe.Pointer(unsafe.SliceData(b.take(size)))), size/8)
}

func fill(data []byte, seed int) {
	done := min(len(data), period)
	for i := range done {
		data[i] = byte(seed + i)
	}
	for done < len(data) {
		done += copy(data[done:], data[:done])
	}
}

func filled(data []byte, seed int) bool {
	first := min(len(data), period)
	for i := range first {
		if data[i] != byte(seed+i) {
			return false
		}
	}
	return bytes.Equal(data[first:], data[:len(data)-first])
}

// filledBlocks reports whether each of count equal blocks holds the pattern of its seed.
func filledBlocks(data []byte, count int, seed func(block int) int) bool {
	size := len(data) / count
	for i := range count {
		if !filled(data[i*size:][:size], seed(i)) {
			return false
		}
	}
	return true
}
