//go:build !amd64 || race

package cache

import "unsafe"

// WillWrite asks for the line at p ahead of a store to it.
func WillWrite(unsafe.Pointer) {}

// WillRead asks for the line at p ahead of a load from it.
func WillRead(unsafe.Pointer) {}

// Pause leaves the core to its other thread for a moment, in a polling loop.
func Pause() {}

// CopyPast is copy for a destination that will be evicted before it is read.
func CopyPast(dst, src []byte) { copy(dst[:len(src)], src) }
