//go:build !amd64 || race

package cache

import "math"

// StringMoveFrom is the length from which [Overwrite] does not fetch the lines of its destination.
const StringMoveFrom = math.MaxInt

// Overwrite is copy for a destination that is probably not in this core's cache.
func Overwrite(dst, src []byte) { copy(dst[:len(src)], src) }

// CopyPast is copy for a destination that is better read from memory than from this core's cache.
func CopyPast(dst, src []byte) { copy(dst[:len(src)], src) }
