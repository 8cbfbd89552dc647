// Package cache gives the processor hints that Go has no words for, and aligns
// memory to its cache lines.
//
// Only a [Writer] keeps state. Where there is no assembly, and under the
// race detector, the functions do the plain thing.
package cache

import "unsafe"

// LineSize is the largest cache line, or pair of prefetched lines, of the machines we run on.
const LineSize = 128

// Alloc returns zeroed memory that starts on a line.
func Alloc(size int) []byte {
	memory := make([]byte, size+LineSize)
	skip := int(-uintptr(unsafe.Pointer(&memory[0])) % LineSize)
	return memory[skip : skip+size : skip+size]
}
