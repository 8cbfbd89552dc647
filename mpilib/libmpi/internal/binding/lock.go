//go:build cgo

package binding

import (
	"sync"
	"sync/atomic"
)

// One lock guards this package's state. A call holds it from start to end, except while a
// callback of the program's runs, and with MPI_THREAD_MULTIPLE while it waits.
var (
	stateLock sync.Mutex
	// running is the call that holds the lock. It is nil inside unlocked, so that a misuse of that fails at every thread level.
	running *Call
	// threaded says that the program has been granted MPI_THREAD_MULTIPLE.
	threaded atomic.Bool
)

func (t *thread) lock(c *Call) {
	stateLock.Lock()
	t.holds_lock = true
	running = c
}

func (t *thread) unlock() {
	running = nil
	t.holds_lock = false
	stateLock.Unlock()
}

// unlocked runs a call of core that may wait for another rank or thread. It must touch no state of
// this package. Only a call that holds the lock may use it: not wait itself, nor another goroutine.
func unlocked(wait func()) {
	c := running
	c.release()
	wait()
	c.resume()
}

// release is the start of unlocked.
func (c *Call) release() {
	running = nil
	if threaded.Load() {
		c.thread.unlock()
	}
}

// resume is the end of unlocked, also for a call whose error has unwound out of that.
func (c *Call) resume() {
	if !c.thread.holds_lock {
		c.thread.lock(c)
	}
	running = c
}

// callC calls a function of the program's with up to seven integers or addresses, and returns what may be its result.
// The function may call MPI, or take a lock that another thread holds while it calls MPI, as Python's does.
func callC(function Address, args ...int) int {
	t := thisThread()
	if t.holds_lock {
		defer t.lock(running)
		t.unlock()
	}
	return callBack(function, args)
}
