// Package probe looks at the threads of other processes, as an ordinary user.
//
// [Threads], [Syscall], [NewMeter] and [PythonFrames] only read, and need no Prober. A [Prober]
// takes samples of registers and stack, and sets breakpoints that tell whether a thread has
// passed an address. It uses perf and /proc, which stop nothing, and ptrace only if allowed.
// A breakpoint set by ptrace outlives its tracer, and then kills the thread's process with SIGTRAP.
// So the caller must catch the signals that would end it, and close the Prober before it exits.
//
// The package does not unwind stacks, and knows nothing of MPI. It opens none of the files that
// a thread uses. Samples and breakpoints work on amd64 and arm64. Ptrace is for a process that
// does little else: it would take the exit status of the caller's own child, and it ends OS
// threads, which kills any child that one of them started with a parent-death signal.
package probe

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
)

var (
	// ErrRefused means that the kernel, or the Prober's setting, forbids it. The error that wraps it says why.
	ErrRefused = errors.New("refused")
	// ErrInKernel means that a thread used CPU time but ran no user code, as in one long system call.
	ErrInKernel = errors.New("the thread is busy in the kernel")
	// ErrGone means that a thread has exited.
	ErrGone = errors.New("the thread has exited")

	errClosed = errors.New("the prober is closed")
)

// maxSampling bounds the descriptors, locked memory and OS threads that samples hold at once.
const maxSampling = 32

// A Prober looks at threads. Its methods may be called from several goroutines.
type Prober struct {
	allowPtrace bool
	sampling    chan struct{} // holds a token for each sample under way
	rings       atomic.Int32  // how many perf buffers are mapped
	tracers     tracers

	mu          sync.Mutex
	closed      bool
	breakpoints map[*Breakpoint]struct{}
}

// New returns a Prober. If allowPtrace, it uses ptrace where perf and /proc fail.
func New(allowPtrace bool) *Prober {
	return &Prober{
		allowPtrace: allowPtrace,
		sampling:    make(chan struct{}, maxSampling),
		breakpoints: map[*Breakpoint]struct{}{},
	}
}

// Close removes every breakpoint and detaches from every thread. A breakpoint set by ptrace cannot
// be removed while its thread is uninterruptible, and Close waits for as long as that lasts.
func (p *Prober) Close() {
	p.mu.Lock()
	p.closed = true
	breakpoints := p.breakpoints
	p.breakpoints = nil
	p.mu.Unlock()

	p.tracers.close()
	for b := range breakpoints {
		b.Close()
	}
}

// within gives up on read when ctx ends. Reading a process's memory or mappings takes a lock that
// a page fault on a dead file server may hold for ever.
func within[T any](ctx context.Context, read func() (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		value, err := read()
		done <- result{value, err}
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}
