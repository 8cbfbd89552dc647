//go:build (!amd64 && !arm64) || race

package cache

import "unsafe"

// WillWrite asks for the line at p ahead of a store to it.
func WillWrite(unsafe.Pointer) {}

// WillWriteAll is WillWrite for each line of b, which is not empty.
func WillWriteAll([]byte) {}

// WillRead asks for the line at p ahead of a load from it.
func WillRead(unsafe.Pointer) {}

// Pause leaves the core to its other thread for a moment, in a polling loop.
func Pause() {}
