//go:build cgo

package goruntime

import "unsafe"

// RawCallC calls a C function int f(void *), which must neither block nor call Go. As in a raw system
// call, the goroutine keeps its processor. With cgo's own call, the monitor takes that from a polling
// rank every 10 ms, and each time goes back to waking every 20 µs.
//
// It assumes that the runtime keeps this name.
//
//go:linkname RawCallC runtime.asmcgocall
//go:noescape
func RawCallC(f, argument unsafe.Pointer) int32
