package engine

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/internal/goruntime"
)

// Condition is something to wait for other than a request. Ready is called with
// the lock held, on any goroutine. With parking set, the waiter may be about to
// sleep, and whoever makes the condition true must then call WakePeer for this rank.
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
	wake    chan struct{}
	woken   bool
	at      int     // in parked
	next    *waiter // for the same request
	since   time.Time
	callers [24]uintptr
	depth   int
	ask     chan struct{} // for creator
	asked   bool
	creator string // the Source of the goroutine's go statement, or of a Tester's call

	withoutSender int // watches in a row that found nobody left to send; negative after the program was seen at work
}

type waitState struct {
	spinning       bool   // a goroutine of the program's is
	wokeSomeone    bool   // since the last yield
	visits         uint64 // of the program to the engine, to poll
	completions    uint64
	parked         []*waiter // in no order
	tested         []*waiter // those that wait for no one request, so that each settle must test them
	ready          []*waiter // those whose request has completed since the last settle
	parkedOnMemory int       // how many wait for a Condition
	idle           []*waiter
	lists          waitLists
	steps          int // waiters looked at, by which tests measure growth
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
	e.policy.noteWait()
	for !e.over(w, false) {
		s.visits++
		if !s.spinning {
			s.spinning = true
			over := e.spin(ctx, w)
			s.spinning = false
			if len(s.parked) > 0 || !over {
				e.background.wake()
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
		p = &waiter{wake: make(chan struct{}, 1), ask: make(chan struct{}, 1)}
	}
	*p = waiter{wait: *w, since: time.Now(), wake: p.wake, ask: p.ask}
	p.depth = runtime.Callers(3, p.callers[:])
	if tester := e.config.Tester; tester != nil {
		_, p.creator = tester.Caller()
	}
	s.add(p)
	mayCompute := !e.finishing
	e.Unlock()
	e.sleep(ctx, p)
	if mayCompute && time.Since(e.born) > quietStart {
		goruntime.WakeMonitor() // or a program that now computes would keep the background goroutine waiting
	}
	e.Lock()
	if !p.woken {
		s.withdraw(p)
	}
	empty(p.wake)
	empty(p.ask)
	p.wait = wait{}
	s.idle = append(s.idle, p)
	s.visits++
}

func (e *Engine) sleep(ctx context.Context, p *waiter) {
	for {
		select {
		case <-p.wake:
			return
		case <-ctx.Done():
			return
		case <-p.ask:
			creator := stall.OwnSource()
			e.Lock()
			p.creator = creator
			e.Unlock()
		}
	}
}

func empty(signal chan struct{}) {
	select {
	case <-signal:
	default:
	}
}

// quietStart is how long a new rank, which parks often and computes little, leaves Go's monitor asleep.
// Only the timer of the next watch wakes it then, so that must not be far off.
const quietStart = time.Second

func (w *wait) isForRequest() bool { return w.condition == nil && !w.forAny }

// add parks p, whose wait is not over.
func (s *waitState) add(p *waiter) {
	p.at = len(s.parked)
	s.parked = append(s.parked, p)
	if p.isForRequest() {
		p.next, p.request.waiters = p.request.waiters, p
	} else {
		s.tested = append(s.tested, p)
	}
	if p.condition != nil {
		s.parkedOnMemory++
	}
}

// withdraw undoes add.
func (s *waitState) withdraw(p *waiter) {
	s.unpark(p)
	if !p.isForRequest() {
		s.tested = slices.DeleteFunc(s.tested, func(other *waiter) bool { return other == p })
		return
	}
	link := &p.request.waiters
	for *link != p { // it is there, since Unlock wakes those that are ready
		link = &(*link).next
	}
	*link, p.next = p.next, nil
}

// noteDone has the waiters of r woken once the callbacks have run.
func (s *waitState) noteDone(r *Request) {
	for r.waiters != nil {
		p := r.waiters
		r.waiters, p.next = p.next, nil
		s.ready = append(s.ready, p)
	}
}

func (e *Engine) wakeReady() {
	s := &e.waiting
	s.steps += len(s.tested) + len(s.ready)
	left := s.tested[:0]
	for _, p := range s.tested {
		if e.over(&p.wait, true) {
			s.unpark(p)
		} else {
			left = append(left, p)
		}
	}
	s.tested = left
	for _, p := range s.ready {
		s.unpark(p)
	}
	s.ready = s.ready[:0]
}

func (s *waitState) unpark(p *waiter) {
	n := len(s.parked) - 1
	last := s.parked[n]
	s.parked[p.at] = last
	last.at = p.at
	s.parked = s.parked[:n]
	if p.condition != nil {
		s.parkedOnMemory--
	}
	p.woken, s.wokeSomeone = true, true
	s.visits++
	p.wake <- struct{}{}
}
