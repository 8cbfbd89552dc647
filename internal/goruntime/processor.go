//go:build !race

package goruntime

import _ "unsafe" // for go:linkname

// Between these two calls a goroutine runs on its thread with no processor, so it
// runs even while the program keeps every processor busy. One go:nosplit function
// must make both. What it calls meanwhile must be go:nosplit too, and must not
// allocate or store a pointer. The race detector needs a processor, and so lacks them.
//
// They assume that the runtime keeps these names: see go.dev/issue/67401.

// ReleaseProcessor tells the scheduler that the caller is in a long system call.
//
//go:linkname ReleaseProcessor runtime.entersyscallblock
func ReleaseProcessor()

// AcquireProcessor ends what ReleaseProcessor began.
//
//go:linkname AcquireProcessor runtime.exitsyscall
func AcquireProcessor()
