//go:build !race

package cache

import "unsafe"

// streamLines copies n bytes, a multiple of lineSize, to the start of a line.
//
//go:noescape
func streamLines(dst, src *byte, n int)

const lineSize = 64

// CopyPast is copy for a destination that will be evicted before it is read. It
// writes whole lines straight to memory, which saves reading them first. The two
// slices must not overlap.
func CopyPast(dst, src []byte) {
	dst = dst[:len(src)]
	head := min(int(-uintptr(unsafe.Pointer(unsafe.SliceData(dst)))%lineSize), len(src))
	tail := head + (len(src)-head)&^(lineSize-1)
	copy(dst[:head], src)
	if tail > head {
		streamLines(&dst[head], &src[head], tail-head)
	}
	copy(dst[tail:], src[tail:])
}
