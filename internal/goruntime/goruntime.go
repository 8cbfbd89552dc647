// Package goruntime holds all that gompi assumes of Go's runtime beyond what Go
// documents. Each assumption has a test here, so that a new release of Go which
// breaks one fails in this package and not in a job.
//
// It starts nothing, and keeps no state but its signal handler's. It does not decide
// when to use these calls: their callers do.
package goruntime

import "unsafe"

// TypeKey returns a number that is T's alone, at less cost than reflection.
//
// It assumes that the first word of an interface identifies its type.
func TypeKey[T any]() uintptr {
	var boxed any = (*T)(nil)
	return *(*uintptr)(unsafe.Pointer(&boxed))
}

// HeapAddress returns an address that another process may read for as long as the
// caller keeps *p alive. p must be reachable from the heap, since stacks do move.
//
// It assumes that the collector does not move what is on the heap.
func HeapAddress[T any](p *T) uint64 { return uint64(uintptr(unsafe.Pointer(p))) }
