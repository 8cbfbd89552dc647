//go:build !linux || gompi_portable

package goruntime

import (
	"runtime"
	"syscall"
)

// YieldThread lets other goroutines run. In the portable build no peer is another process.
func YieldThread() { runtime.Gosched() }

// WakeMonitor wakes the scheduler's monitor thread, by a system call that does nothing.
func WakeMonitor() { _ = syscall.Close(-1) }
