package tcp

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/goruntime"
)

// holdTime is how long a frame is held before the flusher writes it.
const holdTime = 100 * time.Microsecond

// flusher writes the tail of a burst when the program has gone off to compute.
//
// A Go timer cannot do that: while the program keeps every processor busy, Go runs
// nothing else for 10 to 20 ms. So the flusher sleeps on a kernel timer, and works
// without a processor, as a thread in a system call does (flusher_thread.go). It starts
// with the first burst, and nothing is held until it runs.
type flusher struct {
	// These are guarded by the engine's lock.
	started bool
	timing  bool          // the timer has been set, and not cancelled
	timer   int           // a timerfd, or -1
	after   time.Duration // holdTime, except in tests

	// The methods of atomic's types could grow the stack, so these are plain words.
	running, stopping uint32
	fired             uint32
	locked            uint32 // guards Transport.held and each link's out
}

// flusherRuns starts the flusher if need be, and reports whether it is ready.
func (t *Transport) flusherRuns() bool {
	f := &t.flusher
	if !f.started {
		f.started = true
		var err error
		f.timer, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC)
		if err == nil { // otherwise every frame gets a write of its own
			t.workers.Go(t.runFlusher)
		}
	}
	return atomic.LoadUint32(&f.running) != 0
}

// stop makes runFlusher return.
func (f *flusher) stop() {
	if f.started && f.timer >= 0 {
		atomic.StoreUint32(&f.stopping, 1)
		f.setTimer(time.Nanosecond)
	}
}

func (f *flusher) lock() {
	for !atomic.CompareAndSwapUint32(&f.locked, 0, 1) {
		goruntime.YieldThread() // it only makes writes that cannot block
	}
}

func (f *flusher) unlock() { atomic.StoreUint32(&f.locked, 0) }

// set has the flusher run within holdTime.
func (f *flusher) set() {
	if !f.timing {
		f.timing = true
		atomic.StoreUint32(&f.fired, 0)
		f.setTimer(f.after)
	}
}

// expired reports whether the time that was set has passed.
func (f *flusher) expired() bool { return f.timing && atomic.LoadUint32(&f.fired) != 0 }

func (f *flusher) cancel() {
	if f.timing && !f.expired() {
		f.setTimer(0)
	}
	f.timing = false
}

func (f *flusher) setTimer(d time.Duration) {
	_ = goruntime.SetTimer(f.timer, d) // its arguments are valid
}

// flushOnTimer runs without a processor. It must not grow the stack, allocate or store a pointer.
// It leaves errors and short writes to the next Poll.
//
//go:nosplit
func (t *Transport) flushOnTimer() {
	f := &t.flusher
	atomic.StoreUint32(&f.running, 1)
	for {
		awaitTimer(f.timer)
		if atomic.LoadUint32(&f.stopping) != 0 {
			return
		}
		atomic.StoreUint32(&f.fired, 1)
		if !atomic.CompareAndSwapUint32(&f.locked, 0, 1) {
			continue // its holder flushes, on seeing fired
		}
		for _, l := range t.held {
			if out := l.out; out != nil && out.sent < len(out.bytes) {
				out.sent += writeHeld(l.fd, out.bytes[out.sent:])
			}
		}
		atomic.StoreUint32(&f.locked, 0)
	}
}
