package probe

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/gompi-hpc/gompi/internal/job/procstat"
)

// MaxBreakpoints is how many breakpoints a thread can have at once.
const MaxBreakpoints = 4

// A debugRegister is a breakpoint that perf or ptrace has set.
type debugRegister interface {
	hit() bool
	remove()
}

// A Breakpoint tells whether a thread has reached an address.
type Breakpoint struct {
	prober   *Prober
	thread   Thread
	started  uint64        // tells the thread from a later one with its id
	register debugRegister // nil if the thread had gone
	reached  atomic.Bool
	closing  sync.Once
}

// Break sets a one-shot breakpoint on the instruction at address, for one thread.
//
// If perf is refused and ptrace is allowed, it waits until the thread gets a CPU and stops, and
// stays attached. The first hit then ends all of that thread's breakpoints, and all count as hit.
func (p *Prober) Break(t Thread, address uint64) (*Breakpoint, error) {
	if host == nil {
		return nil, errArch
	}
	if address == 0 || address >= 1<<56 {
		return nil, fmt.Errorf("%#x is not an address of user code", address)
	}
	stat, err := procstat.ReadThread(t.PID, t.TID)
	if err != nil && !isGone(err) {
		return nil, explainProc(err)
	}
	b := &Breakpoint{prober: p, thread: t, started: stat.Started}
	if err != nil {
		return b, nil
	}
	if p.breakpointsOn(t) >= MaxBreakpoints {
		return nil, fmt.Errorf("thread %d already has %d breakpoints", t.TID, MaxBreakpoints)
	}
	register, err := p.setRegister(t, address)
	if errors.Is(err, ErrGone) {
		return b, nil
	}
	if err != nil {
		return nil, err
	}
	b.register = register
	if !p.remember(b) {
		b.Close()
		return nil, errClosed
	}
	return b, nil
}

func (p *Prober) setRegister(t Thread, address uint64) (debugRegister, error) {
	byPerf, perfErr := setPerfBreakpoint(t, address)
	if !errors.Is(perfErr, ErrRefused) || !p.allowPtrace {
		return byPerf, perfErr
	}
	byPtrace, err := p.tracers.setBreakpoint(t, address)
	if errors.Is(err, ErrRefused) {
		return nil, fmt.Errorf("%w; %w", perfErr, err)
	}
	return byPtrace, err
}

func (p *Prober) breakpointsOn(t Thread) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	count := 0
	for b := range p.breakpoints {
		if b.thread.TID == t.TID {
			count++
		}
	}
	return count
}

func (p *Prober) remember(b *Breakpoint) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		p.breakpoints[b] = struct{}{}
	}
	return !p.closed
}

// Hit reports whether the thread has reached the address, or has exited. After Close it means nothing.
func (b *Breakpoint) Hit() bool {
	if !b.reached.Load() && (b.register == nil || b.register.hit() || b.threadGone()) {
		b.reached.Store(true)
	}
	return b.reached.Load()
}

func (b *Breakpoint) threadGone() bool {
	stat, err := procstat.ReadThread(b.thread.PID, b.thread.TID)
	if err != nil {
		return isGone(err)
	}
	return stateOf(stat) == Gone || stat.Started != b.started
}

// Close removes the breakpoint, and does not wait. One set by ptrace goes when its thread next can stop.
func (b *Breakpoint) Close() {
	b.closing.Do(func() {
		if b.register != nil {
			b.register.remove()
		}
		b.prober.mu.Lock()
		defer b.prober.mu.Unlock()
		delete(b.prober.breakpoints, b)
	})
}

// Disarm clears the debug registers of a thread whose tracer was killed before it could close its Prober.
// It saves the thread's process if the thread has not reached the breakpoint yet.
func (p *Prober) Disarm(ctx context.Context, t Thread) error {
	if !p.allowPtrace {
		return errNoPtrace
	}
	if host == nil {
		return errArch
	}
	return p.tracers.disarm(ctx, t)
}
