package engine

import (
	"context"
	"math/bits"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/mpilib/internal/cache"
)

const (
	roundsPerCheck = 64 // a few microseconds over shared memory

	// How long a waiter goes without progress before it tries something else.
	firstYield   = 20 * time.Microsecond
	pullAfter    = 30 * time.Microsecond
	firstGosched = 100 * time.Microsecond

	// A waiter parks after this much time, and if crowded one yield, for each
	// wait since the last link was made. Patience starts low because a rank that
	// spins on one CPU keeps the goroutines that make links from running.
	patiencePerWait = 40 * time.Microsecond
	fullySettled    = 100
	waitsToSpin     = 4

	// A yield that takes longer than this has let another thread run.
	slowYield          = 2 * time.Microsecond
	quickYieldsToTrust = 16
	yieldsPerGosched   = 16
)

func (e *Engine) sharesCPU() bool { return e.waiting.crowded || e.config.SharedProcess }

// takesTurns is stronger evidence than crowded, which one wake-up of a runtime thread can set.
// A rank that acts on it by pulling stops yielding, and so would be slow to find out its mistake.
func (e *Engine) takesTurns() bool { return bits.OnesCount16(e.waiting.recentYields) >= 10 }

// linking says that a link has only just been made. Messages are then a matter of the peer's start-up, not of microseconds.
func (e *Engine) linking() bool { return e.waiting.settled < waitsToSpin }

func (e *Engine) othersWantToRun() bool { return e.waiting.wokeSomeone || e.contenders.Load() > 0 }

// spin polls until w is over, and returns false if it runs out of patience.
func (e *Engine) spin(ctx context.Context, w *wait) bool {
	s := &e.waiting
	if e.linking() {
		e.advance()
		return e.over(w, false)
	}
	var idleSince, nextGosched time.Duration
	for yields := 0; ; {
		over, moved := e.pollFor(w)
		if over {
			return true
		}
		now := time.Since(e.born)
		if moved || idleSince == 0 {
			idleSince, nextGosched, yields = now, firstGosched, 0
		}
		idle := now - idleSince
		impatient := idle > time.Duration(s.settled+1)*patiencePerWait && (!s.crowded || yields > s.settled)
		switch {
		case idle > pullAfter && e.pullStalled():
			idleSince = 0
			continue
		case impatient || !moved && e.dialling > 0 || ctx.Err() != nil:
			return false
		case idle > nextGosched && (!s.crowded || yields > yieldsPerGosched):
			nextGosched *= 2
			s.wokeSomeone = true
		case e.othersWantToRun() || e.config.SharedProcess:
		case idle < firstYield && !s.crowded:
			continue
		}
		yields++
		e.yield(now)
	}
}

// pollFor is the part of a wait that reads no clock.
func (e *Engine) pollFor(w *wait) (over, moved bool) {
	for range roundsPerCheck {
		advanced := e.advance()
		moved = moved || advanced
		switch {
		case e.over(w, false):
			return true, moved
		case advanced && (e.othersWantToRun() || e.config.SharedProcess):
			return false, true
		case advanced:
		case e.sharesCPU() || e.dialling > 0:
			return false, moved
		default:
			cache.Pause()
		}
	}
	return false, moved
}

// yield steps aside: for goroutines if there is a sign of any, else for threads.
// Gosched is not the default because it wakes an idle thread each time. How long
// the kernel takes to come back tells whether ranks outnumber CPUs, which no
// count made on one node could: other steps and containers share them too.
func (e *Engine) yield(now time.Duration) {
	s := &e.waiting
	if e.unsettled {
		e.settle()
	}
	toGoroutines := e.othersWantToRun() || e.config.SharedProcess
	s.wokeSomeone = false
	e.mu.Unlock()
	if toGoroutines {
		runtime.Gosched()
		// The thread of the rank that this one waits for may itself be waiting for a CPU.
		if e.config.SharedProcess && now/firstYield != time.Since(e.born)/firstYield {
			yieldThread()
		}
		e.Lock()
		return
	}
	yieldThread()
	slow := time.Since(e.born)-now > slowYield
	e.Lock()
	if s.quickYields = min(s.quickYields+1, quickYieldsToTrust); slow {
		s.quickYields = 0
	}
	s.crowded = slow || s.crowded && s.quickYields < quickYieldsToTrust
	if s.recentYields <<= 1; slow {
		s.recentYields |= 1
	}
}

func yieldThread() {
	_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) // cannot fail
}

// Idle is for a caller that tests in a loop of its own, and has found nothing from
// a rank, which may be a wildcard. Now and then it lets others run, as a wait would.
func (c *Comm) Idle(rank int) {
	const testsPerYield = 64
	e, s := c.e, &c.e.waiting
	if s.idleTests++; s.idleTests%testsPerYield == 0 {
		s.wokeSomeone = s.wokeSomeone || s.idleTests%(2*testsPerYield) == 0
		if rank >= 0 {
			e.watchPeer(e.peer(c.Peer(rank)))
		}
	} else if !e.sharesCPU() {
		return
	}
	e.yield(time.Since(e.born))
}

// Crowded reports whether this rank has lately had to share its CPU. Ranks may disagree.
func (e *Engine) Crowded() bool { return e.waiting.crowded }
