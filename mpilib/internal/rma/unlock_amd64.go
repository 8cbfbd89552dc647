//go:build !race

package rma

import "unsafe"

// unlock needs only a plain store, since x86 keeps stores in order. An atomic one would take as long as the
// rest of an update. It stays a call, so that the compiler keeps the order too.
//
//go:noinline
func (p *Part) unlock() { *(*uint32)(unsafe.Pointer(p.holder)) = 0 }
