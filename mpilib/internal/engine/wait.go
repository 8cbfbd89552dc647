package engine

import (
	"context"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// Condition is something to wait for other than a request. Ready is called with
// the lock held, on any goroutine. With parking set, the waiter may be about to
// sleep, and whoever makes the condition true must then Nudge this rank.
type Condition interface {
	Ready(parking bool) bool
}

// wait is what one goroutine waits for: a request, any completion, or a condition.
type wait struct {
	op          string
	request     *Request
	id          uint64 // of request, which another goroutine may release
	forAny      bool   // request only describes the wait
	completions uint64
	condition   Condition
	comm        *Comm
	rank        int
}

// waiter is a parked wait.
type waiter struct {
	wait
	wake     chan struct{}
	woken    bool
	since    time.Time
	callers  [24]uintptr
	depth    int
	hopeless int // watches in a row that found nobody left to send
}

type waitState struct {
	driving        bool // a goroutine of the program's is spinning
	crowded        bool // yielding has lately let another thread run
	wokeSomeone    bool
	quickYields    int
	recentYields   uint16 // a bit for each, set if it was slow
	idleTests      uint
	settled        int    // waits since the last link was made, up to fullySettled
	visits         uint64 // of the program to the engine, to poll
	completions    uint64
	parked         []*waiter
	parkedOnMemory int
	idle           []*waiter
}

// Wait returns nil once r is done, or the error of ctx, leaving r live. Like
// every wait it releases the lock meanwhile.
func (e *Engine) Wait(ctx context.Context, op string, r *Request) error {
	if r.Done() {
		return nil
	}
	return e.await(ctx, &wait{op: op, request: r, id: r.id})
}

// WaitAny returns nil once any request of the engine has completed. A stall
// report shows it as a wait for example.
func (e *Engine) WaitAny(ctx context.Context, op string, example *Request) error {
	return e.await(ctx, &wait{op: op, request: example, id: example.id, forAny: true, completions: e.waiting.completions})
}

// Await returns nil once cond is ready. It returns an error if first ctx ends,
// c is revoked, a member dies, or the given rank, unless a wildcard, finishes.
func (c *Comm) Await(ctx context.Context, op string, rank int, cond Condition) error {
	w := wait{op: op, condition: cond, comm: c, rank: rank}
	if err := c.e.await(ctx, &w); err != nil {
		return err
	}
	c.e.progress++
	if err := w.obstacle(); err != nil && !cond.Ready(false) {
		return err
	}
	return nil
}

// Await is Comm.Await for a condition that outlives revocation and failures, as
// an agreement does.
func (e *Engine) Await(ctx context.Context, op string, cond Condition) error {
	if err := e.await(ctx, &wait{op: op, condition: cond, rank: NoRank}); err != nil {
		return err
	}
	if e.stopped && !cond.Ready(false) {
		return errSessionClosed
	}
	return nil
}

func (w *wait) obstacle() error {
	if w.comm == nil {
		return nil
	}
	if err := w.comm.laneErr(Collective); err != nil || w.rank < 0 {
		return err
	}
	return w.comm.e.PeerErr(w.comm.Peer(w.rank))
}

func (e *Engine) over(w *wait, parking bool) bool {
	switch {
	case w.condition != nil:
		return w.condition.Ready(parking) || w.obstacle() != nil || e.stopped
	case w.forAny:
		return e.waiting.completions != w.completions
	}
	return w.request.Done() || w.request.id != w.id
}

// await spins, if no other goroutine is doing so, and then parks.
func (e *Engine) await(ctx context.Context, w *wait) error {
	s := &e.waiting
	s.settled = min(s.settled+1, fullySettled)
	for !e.over(w, false) {
		s.visits++
		if !s.driving {
			s.driving = true
			over := e.spin(ctx, w)
			s.driving = false
			if len(s.parked) > 0 || !over {
				e.background.kick()
			}
			if over {
				return nil
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		e.park(ctx, w)
	}
	return nil
}

// park sleeps until whoever makes progress finds w over, or ctx ends.
func (e *Engine) park(ctx context.Context, w *wait) {
	s := &e.waiting
	var p *waiter
	if n := len(s.idle); n > 0 {
		p, s.idle = s.idle[n-1], s.idle[:n-1]
	} else {
		p = &waiter{wake: make(chan struct{}, 1)}
	}
	p.wait, p.woken, p.hopeless, p.since = *w, false, 0, time.Now()
	p.depth = runtime.Callers(3, p.callers[:])
	s.parked = append(s.parked, p)
	if w.condition != nil {
		s.parkedOnMemory++
	}
	e.Unlock()
	select {
	case <-p.wake:
	case <-ctx.Done():
	}
	if time.Since(e.born) > quietStart {
		wakeMonitor()
	}
	e.Lock()
	if !p.woken {
		e.unpark(func(other *waiter) bool { return other == p })
	}
	select {
	case <-p.wake:
	default:
	}
	p.wait = wait{}
	s.idle = append(s.idle, p)
	s.visits++
}

// quietStart is how long a new rank, which parks often and computes little, does without wakeMonitor.
const quietStart = time.Second

// wakeMonitor makes a system call that Go's scheduler hears of. Its monitor, asleep since this rank
// parked, would otherwise preempt a computing program for the background goroutine only at the next watch.
func wakeMonitor() { _, _, _ = unix.Syscall(unix.SYS_GETPID, 0, 0, 0) }

func (e *Engine) wakeReady() {
	e.unpark(func(p *waiter) bool { return e.over(&p.wait, true) })
}

func (e *Engine) unpark(chosen func(*waiter) bool) {
	s := &e.waiting
	left := s.parked[:0]
	for _, p := range s.parked {
		if !chosen(p) {
			left = append(left, p)
			continue
		}
		if p.condition != nil {
			s.parkedOnMemory--
		}
		p.woken, s.wokeSomeone = true, true
		s.visits++
		p.wake <- struct{}{}
	}
	s.parked = left
}
