//go:build (amd64 || arm64) && !race

package cache

import "unsafe"

// WillWrite asks for the line at p ahead of a store to it.
//
//go:noescape
func WillWrite(p unsafe.Pointer)

// WillWriteAll is WillWrite for each line of b, which is not empty.
//
//go:noescape
func WillWriteAll(b []byte)

// WillRead asks for the line at p ahead of a load from it.
//
//go:noescape
func WillRead(p unsafe.Pointer)

// Pause leaves the core to its other thread for a moment, in a polling loop. Callers
// count spins in pauses, and take one to last some tens of nanoseconds.
func Pause()
