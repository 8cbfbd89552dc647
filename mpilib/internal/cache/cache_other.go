//go:build !amd64 || race

package cache

// CopyPast is copy for a destination that will be evicted before it is read.
func CopyPast(dst, src []byte) { copy(dst[:len(src)], src) }
