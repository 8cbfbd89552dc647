package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// checkInterval is how often a tracer looks at a thread that has not stopped when told to.
	checkInterval = 20 * time.Millisecond
	// uninterruptibleTimeout is how long a request waits for a thread in that state.
	uninterruptibleTimeout = 500 * time.Millisecond
)

var errNoStop = errors.New("the thread did not stop in time")

// A request is work for the next time that a thread stops.
type request struct {
	ctx    context.Context
	work   func(context.Context, *tracer) error
	made   time.Time
	taken  atomic.Bool // by the tracer to do it, or by the caller to withdraw it
	err    error
	result chan error
}

func (r *request) await() error {
	select {
	case err := <-r.result:
		return err
	case <-r.ctx.Done():
	}
	if r.taken.Swap(true) {
		return <-r.result
	}
	select {
	case <-r.result:
	case <-time.After(detachTimeout):
	}
	return context.Cause(r.ctx)
}

// A ptraceBreakpoint is one of a traced thread's debug registers.
type ptraceBreakpoint struct {
	address uint64
	tracer  *tracer
	reached atomic.Bool
	removed atomic.Bool
}

func (b *ptraceBreakpoint) hit() bool { return b.reached.Load() }

func (b *ptraceBreakpoint) remove() {
	b.removed.Store(true)
	b.tracer.wake()
}

// A tracer is attached to one thread, from its first request until it has neither a request nor
// a breakpoint. At each stop it does what was requested, and lets the thread go on as if untraced.
type tracer struct {
	thread   Thread
	requests chan *request
	woken    chan struct{}
	closing  atomic.Bool
	done     chan struct{} // closed by finish, once detached
	seizeErr error         // may be read after that

	// Only run uses the rest, and then finish.
	waiting     []*request
	served      []*request // answered when the thread goes on
	breakpoints [MaxBreakpoints]*ptraceBreakpoint
	everArmed   bool      // so it may leave only at a stop
	interrupted time.Time // when the thread was told to stop; zero once it has
}

func newTracer(t Thread) *tracer {
	return &tracer{thread: t, requests: make(chan *request), woken: make(chan struct{}, 1), done: make(chan struct{})}
}

func (t *tracer) wake() {
	select {
	case t.woken <- struct{}{}:
	default:
	}
}

// run may return while attached, if no register is armed: the end of its OS thread detaches.
func (t *tracer) run() {
	if t.thread.stateNow() == Gone { // its id may be another process's by now
		t.seizeErr = ErrGone
		return
	}
	if err := ptrace(unix.PTRACE_SEIZE, t.thread.TID, 0, unix.PTRACE_O_TRACEEXEC); err != nil {
		t.seizeErr = explainSeize(t.thread, err)
		return
	}
	select {
	case r := <-t.requests:
		t.accept(r)
	case <-time.After(checkInterval): // its caller has given up, or will start another tracer
		return
	}
	for attached := true; attached; {
		var status unix.WaitStatus
		tid, err := unix.Wait4(t.thread.TID, &status, unix.WALL|unix.WNOTHREAD|unix.WNOHANG, nil)
		switch {
		case err != nil: // an exec has given the thread another id, or its id to another thread
			return
		case tid == 0:
			attached = t.idle()
		case status.Stopped():
			attached = t.stopped(status)
		default:
			return
		}
	}
}

func (t *tracer) accept(r *request) {
	t.waiting = append(t.waiting, r)
	t.interrupt()
}

func (t *tracer) interrupt() {
	if t.interrupted.IsZero() {
		t.interrupted = time.Now()
		_ = ptrace(unix.PTRACE_INTERRUPT, t.thread.TID, 0, 0)
	}
}

// idle waits for something to happen, and reports whether to stay attached.
func (t *tracer) idle() bool {
	if slices.ContainsFunc(t.breakpoints[:], t.unwanted) {
		t.interrupt()
	}
	var check <-chan time.Time
	if !t.interrupted.IsZero() {
		check = time.After(checkInterval)
	}
	select {
	case r := <-t.requests:
		t.accept(r)
	case <-t.woken:
	case <-check:
		return t.keepWaiting()
	}
	return true
}

func (t *tracer) unwanted(b *ptraceBreakpoint) bool {
	return b != nil && (b.removed.Load() || t.closing.Load())
}

// keepWaiting fails the requests that have waited too long for a stop.
func (t *tracer) keepWaiting() bool {
	state := t.thread.stateNow()
	if state == Gone { // wait says nothing of a main thread until the others have ended
		return false
	}
	t.waiting = slices.DeleteFunc(t.waiting, func(r *request) bool {
		switch {
		case r.ctx.Err() != nil:
			r.err = context.Cause(r.ctx)
		case state == Uninterruptible && time.Since(r.made) > uninterruptibleTimeout:
			r.err = fmt.Errorf("%w: it is uninterruptible", errNoStop)
		default:
			return false
		}
		t.served = append(t.served, r)
		return true
	})
	// A thread that the interrupt has woken needs its system call restarted, so that stop is worth a wait.
	mayStop := state != Uninterruptible && time.Since(t.interrupted) < stopTimeout
	if len(t.waiting) == 0 && !t.everArmed && !mayStop {
		return false
	}
	t.answer()
	return true
}

// stopped handles a stop, and reports whether it is still attached.
func (t *tracer) stopped(status unix.WaitStatus) bool {
	tid := t.thread.TID
	t.interrupted = time.Time{}
	event := int(status >> 16)
	var deliver unix.Signal
	switch {
	case event == unix.PTRACE_EVENT_EXEC:
		t.hitAll()
	case event != 0:
	case status.StopSignal() == unix.SIGTRAP && stoppedAtBreakpoint(tid):
		t.hitAll()
	default:
		deliver = status.StopSignal()
	}
	restartCall(tid) // a traced thread is woken even by signals that it ignores
	t.dropUnwanted()
	t.serve()

	next := unix.PTRACE_CONT
	switch {
	case trapPending(tid):
		// It takes that signal before it runs any code, and a group stop resumes when the tracer leaves.
		t.interrupted = time.Now()
	case t.breakpoints == [MaxBreakpoints]*ptraceBreakpoint{}:
		_ = ptrace(unix.PTRACE_DETACH, tid, 0, uintptr(deliver))
		return false
	case event == unix.PTRACE_EVENT_STOP && status.StopSignal() != unix.SIGTRAP:
		next = unix.PTRACE_LISTEN // its process is suspended
	}
	_ = ptrace(next, tid, 0, uintptr(deliver))
	t.answer()
	return true
}

func (t *tracer) hitAll() {
	for _, b := range t.breakpoints {
		if b != nil {
			b.reached.Store(true)
			b.removed.Store(true)
		}
	}
}

func (t *tracer) dropUnwanted() {
	before := t.breakpoints
	for slot, b := range t.breakpoints {
		if t.unwanted(b) {
			t.breakpoints[slot] = nil
		}
	}
	if t.breakpoints != before {
		_ = t.writeRegisters() // clearing one fails only if the thread has been killed
	}
}

func (t *tracer) serve() {
	for _, r := range t.waiting {
		if !r.taken.Swap(true) {
			r.err = r.work(r.ctx, t)
		}
	}
	t.served = append(t.served, t.waiting...)
	t.waiting = nil
}

func (t *tracer) answer() {
	for _, r := range t.served {
		r.result <- r.err
	}
	t.served = nil
}

func (t *tracer) arm(b *ptraceBreakpoint) error {
	if t.closing.Load() {
		return errClosed
	}
	slot := slices.Index(t.breakpoints[:], nil)
	if slot < 0 {
		return refused("no debug register is free")
	}
	b.tracer = t
	t.breakpoints[slot] = b
	t.everArmed = true
	err := t.writeRegisters()
	if err == nil || errors.Is(err, ErrGone) {
		return err
	}
	t.breakpoints[slot] = nil
	_ = t.writeRegisters()
	return refused(fmt.Sprintf("ptrace cannot set a debug register to %#x: %v", b.address, err))
}

func (t *tracer) writeRegisters() error {
	var addresses [MaxBreakpoints]uint64
	for slot, b := range t.breakpoints {
		if b != nil {
			addresses[slot] = b.address
		}
	}
	return setDebugRegisters(t.thread.TID, addresses)
}

// finish gives the last answers. What is still open belongs to a thread that has exited.
func (t *tracer) finish() {
	t.hitAll()
	for _, r := range t.waiting {
		r.err = ErrGone
	}
	t.served = append(t.served, t.waiting...)
	t.answer()
	close(t.done)
}
