package engine

import (
	"context"
	"runtime"
	"time"

	"github.com/gompi-hpc/gompi/internal/goruntime"
	"github.com/gompi-hpc/gompi/mpilib/internal/cache"
)

const (
	roundsPerCheck = 64                    // a few microseconds over shared memory
	pullAfter      = 30 * time.Microsecond // without progress
)

// goroutineWaits reports whether another goroutine is known to want the engine or a CPU.
func (e *Engine) goroutineWaits() bool { return e.waiting.wokeSomeone || e.contenders.Load() > 0 }

// spin polls until w is over, and returns false if the waiter should park instead.
func (e *Engine) spin(ctx context.Context, w *wait) bool {
	if e.policy.linking() {
		e.advance()
		return e.over(w, false)
	}
	paced := e.pacing.applies() && !w.onNetwork()
	var idle idlePeriod
	for {
		var over, moved bool
		if paced {
			over, moved = e.pollPacedFor(w)
		} else {
			over, moved = e.pollFor(w)
		}
		if over {
			return true
		}
		now := time.Since(e.born)
		if moved || idle.start == 0 {
			idle = idleFrom(now)
		}
		if now-idle.start > pullAfter && e.pullStalled() {
			idle = idlePeriod{}
			continue
		}
		if !moved && e.dialling > 0 || ctx.Err() != nil {
			return false
		}
		next := e.policy.next(&idle, now, e.goroutineWaits())
		if next == stopSpinning {
			return false
		}
		if next != keepPolling {
			e.yield(next, now)
		}
	}
}

// pollPacedFor is pollFor with few system calls.
func (e *Engine) pollPacedFor(w *wait) (over, moved bool) {
	e.pacing.set(true)
	defer e.pacing.set(false)
	return e.pollFor(w)
}

// pollFor is the part of a wait that reads no clock.
func (e *Engine) pollFor(w *wait) (over, moved bool) {
	for range roundsPerCheck {
		advanced := e.advance()
		moved = moved || advanced
		switch {
		case e.over(w, false):
			return true, moved
		case advanced && (e.goroutineWaits() || e.policy.inProcess):
			return false, true
		case advanced:
		case e.policy.sharesCPU() || e.dialling > 0:
			return false, moved
		default:
			cache.Pause()
		}
	}
	return false, moved
}

// yield releases the lock for a moment. It yields to goroutines if asked to, or if
// there is a sign of any, and otherwise to threads.
func (e *Engine) yield(how action, now time.Duration) {
	if e.unsettled {
		e.settle()
	}
	toGoroutines := how == yieldToGoroutines || e.goroutineWaits() || e.policy.inProcess
	e.waiting.wokeSomeone = false
	e.mu.Unlock()
	if toGoroutines {
		runtime.Gosched()
		// The thread of the rank that this one waits for may itself be waiting for a CPU.
		if e.policy.inProcess && now/firstYield != time.Since(e.born)/firstYield {
			goruntime.YieldThread()
		}
		e.Lock()
		return
	}
	goruntime.YieldThread()
	took := time.Since(e.born) - now
	e.Lock()
	e.policy.noteYield(took)
}

// Idle is for a caller that tests in a loop of its own, and has found nothing from
// a rank, which may be a wildcard. Now and then it lets others run, as a wait would.
func (c *Comm) Idle(rank int) {
	e := c.e
	next, periodic := e.policy.afterIdleTest()
	if periodic && rank >= 0 {
		e.watchPeer(e.peer(c.Peer(c.Member(User, rank))))
	}
	if next == keepPolling {
		return
	}
	if now := time.Since(e.born); now >= e.polls.examinedUntil {
		e.yield(next, now)
	}
}

// Crowded reports whether this rank has lately had to share its CPU. Ranks may disagree.
func (e *Engine) Crowded() bool { return e.policy.crowded }
