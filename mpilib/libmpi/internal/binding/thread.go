//go:build cgo

package binding

// #include "gompi.h"
import "C"

import (
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A thread is the front's record of one of the program's that has called MPI.
type thread C.struct_gompi_thread

// gompi_expect_threads hears how many threads may be calling at once.
//
// A thread keeps one of Go's processors after its call has returned, until the monitor takes it
// back. That is slow (see library/threads.c), so there must be enough for all, and for the engine.
//
//export gompi_expect_threads
func gompi_expect_threads(count C.int) {
	const spare = 2 // for background progress, and for a goroutine in a system call
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), int(count)+spare))
}

// eachThread yields the threads that have not ended. It needs no lock.
func eachThread(yield func(*thread) bool) {
	first := atomic.LoadPointer((*unsafe.Pointer)(unsafe.Pointer(&front.Load().threads)))
	for t := (*thread)(first); t != nil; t = (*thread)(t.next) {
		if t.taskID() != 0 && !yield(t) {
			return
		}
	}
}

// findThread returns the thread that the kernel knows by id, or nil.
func findThread(id int) *thread {
	for t := range eachThread {
		if t.taskID() == id {
			return t
		}
	}
	return nil
}

// thisThread returns nil on a goroutine that is not running a call.
func thisThread() *thread { return findThread(unix.Gettid()) }

func (t *thread) taskID() int { return int(atomic.LoadInt32((*int32)(&t.id))) }

// currentCall returns the site of the thread's call, or 0 if it is outside MPI.
func (t *thread) currentCall() callSite { return callSite(atomic.LoadUint64((*uint64)(&t.site))) }

// threw reports whether an exception has left a callback of the thread's own call. The front raises it again.
func (t *thread) threw() bool { return t.exception != 0 }

// TimeOutside returns the time between this thread's calls since it was last asked, unless the front has stopped timing them.
func (program) TimeOutside() (time.Duration, bool) {
	const timedCalls = 256 // so the front stops by itself, soon after the engine has
	t := thisThread()
	if t == nil {
		return 0, false
	}
	pollingThread.Store(int64(t.id))
	outside, known := time.Duration(t.outside_ns), t.timed_calls > 0
	t.outside_ns, t.timed_calls = 0, timedCalls
	return outside, known
}
