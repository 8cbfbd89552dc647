package engine

import (
	"sync/atomic"
	"time"
)

const (
	// While the program polls, the background goroutine only checks that it
	// still does, at intervals between these two.
	shortestCheck = time.Millisecond
	longestCheck  = 16 * time.Millisecond

	watchInterval = 250 * time.Millisecond
	// Each wake costs Go about eight context switches, so a rank that has nothing to watch sleeps longer.
	idleWatchInterval = 2 * time.Second
	// After some progress, more is likely within this time.
	backgroundSpin = 30 * time.Microsecond
)

// background is the state of the background goroutine.
type background struct {
	armed     bool        // the transports have been told that this rank sleeps
	wanted    atomic.Bool // HastenBackground has been called since the last check
	longSleep atomic.Bool // the next check is more than shortestCheck away
	sleeper
}

// checkAfter returns how long to sleep before the next check: d, unless HastenBackground has been called.
func (b *background) checkAfter(d time.Duration) time.Duration {
	b.longSleep.Store(d > shortestCheck)
	if b.wanted.Swap(false) {
		b.longSleep.Store(false)
		return shortestCheck
	}
	return d
}

// HastenBackground is for a call that returns with a send unfinished. If the program does not
// come back to poll, the background goroutine takes over after shortestCheck.
func (e *Engine) HastenBackground() {
	b := &e.background
	if !b.wanted.Load() {
		b.wanted.Store(true)
		if b.longSleep.Load() {
			b.wake()
		}
	}
}

// interruptSleep ends the background goroutine's sleep on the transports, because what it
// was told to wake for may no longer be enough.
func (e *Engine) interruptSleep() {
	if e.background.armed {
		e.disarm()
		e.background.wake()
	}
}

func (e *Engine) disarm() {
	e.background.armed = false
	for _, t := range e.transports {
		t.Disarm()
	}
}

// arm reports whether it is safe to sleep until a descriptor is readable.
func (e *Engine) arm() bool {
	b := &e.background
	safe := true
	for _, t := range e.transports {
		safe = t.Arm() && safe
	}
	safe = safe && b.watch()
	// Only now would a peer that changes shared memory see the need to call WakePeer.
	b.armed = true
	e.settle()
	if !safe && b.armed {
		e.disarm()
	}
	return b.armed
}

// serve is the background goroutine. It makes progress for parked waiters, and
// for a program that is busy with something else.
func (e *Engine) serve() {
	defer e.GuardFaults()()
	s, b := &e.waiting, &e.background
	var visits uint64
	interval, watched := shortestCheck, time.Now()
	e.Lock()
	for !e.stopped {
		if b.armed {
			e.disarm()
		}
		if time.Since(watched) >= watchInterval {
			watched = time.Now()
			e.watch()
			e.trim()
		}
		if e.cancelling && time.Since(e.reviewed) >= reviewInterval {
			e.reviewed = time.Now()
			e.review()
		}
		programPolls := func() bool { return s.spinning || s.visits != visits && len(s.parked) == 0 }
		pause := shortestCheck
		switch {
		case programPolls():
			pause = b.checkAfter(interval)
			interval = min(2*pause, longestCheck)
		case e.catchUp(programPolls):
			pause, interval = e.nextWatch(), shortestCheck
			b.longSleep.Store(false)
		}
		visits = s.visits
		mustLock := b.armed || e.cancelling
		if e.cancelling {
			pause = min(pause, reviewInterval)
		}
		e.Unlock()
		for {
			if b.sleep(pause) || mustLock || time.Since(watched) >= watchInterval {
				e.Lock()
				break
			}
			if e.mu.TryLock() { // a failure is proof enough that the program is here
				break
			}
			pause = b.checkAfter(longestCheck)
		}
	}
	e.Unlock()
}

// catchUp makes progress until there is none to make, and then arms the
// transports. It returns false if the program takes over, or they will not arm.
func (e *Engine) catchUp(programPolls func() bool) bool {
	const armAttempts = 8
	var lastMove time.Duration
	for attempts := 0; attempts < armAttempts && !e.stopped; {
		moved := e.advance()
		if programPolls() {
			return false
		}
		now := time.Since(e.born)
		switch {
		case moved:
			lastMove, attempts = now, 0
			if !e.goroutineWaits() && !e.policy.inProcess {
				continue
			}
		case lastMove > 0 && now-lastMove < backgroundSpin && e.dialling == 0 && !e.policy.linking():
		case e.pullStalled():
			if !e.goroutineWaits() {
				continue
			}
		case e.arm():
			return true
		default:
			attempts++
		}
		e.yield(yieldToThreads, now)
	}
	return false
}
