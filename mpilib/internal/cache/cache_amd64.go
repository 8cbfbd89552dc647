//go:build !race

package cache

import (
	"math"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// StringMoveFrom is the length from which [Overwrite] uses REP MOVSB.
var StringMoveFrom = math.MaxInt

func init() {
	if cpu.X86.HasERMS {
		StringMoveFrom = 2 << 10
	}
}

//go:noescape
func moveString(dst, src *byte, n int)

// Overwrite is copy for a destination that is probably not in this core's cache. A loop of stores
// first fetches each line, from memory or from its last reader. REP MOVSB does not, but Go's copy
// uses it only on Intel's processors. The two slices must not overlap.
func Overwrite(dst, src []byte) {
	dst = dst[:len(src)]
	if len(src) < StringMoveFrom {
		copy(dst, src)
		return
	}
	moveString(&dst[0], &src[0], len(src))
}

// streamLines copies n bytes, a multiple of lineSize, to the start of a line.
//
//go:noescape
func streamLines(dst, src *byte, n int)

const lineSize = 64

// CopyPast is copy for a destination that is better read from memory than from this core's cache.
// It writes whole lines straight there, which saves reading them first. Other cores see them
// before any later store, such as a flag. The two slices must not overlap.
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
