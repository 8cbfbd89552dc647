package goruntime

import (
	"runtime"
	_ "unsafe" // for go:linkname
)

// Between Pin and Unpin a goroutine is not preempted, so AwaitPinned can wait for it although
// neither call makes an atomic access. What runs in between must be short, and must not block or panic.
//
// They assume that the runtime keeps these names: see go.dev/issue/67401.

// Pin keeps the caller on its processor, whose number it returns.
//
//go:linkname Pin runtime.procPin
func Pin() int

// Unpin ends what Pin began.
//
//go:linkname Unpin runtime.procUnpin
func Unpin()

// AwaitPinned returns once each goroutine that is pinned now has called Unpin. It pauses the whole program for a moment.
//
// It assumes that ReadMemStats stops the world.
func AwaitPinned() { runtime.ReadMemStats(new(runtime.MemStats)) }
