package engine

import (
	"math/bits"
	"time"
)

const (
	// How long a waiter goes without progress before it tries something else.
	firstYield   = 20 * time.Microsecond
	firstGosched = 100 * time.Microsecond
	// While its yields let nobody else run, it makes only one in this time, since it sees no message during one.
	quickYieldEvery = 10 * time.Microsecond

	// A waiter parks after this much time, and if crowded one yield, for each wait
	// since the last link was made. The limit starts low because a rank that spins
	// on one CPU keeps the goroutines that make links from running.
	spinPerWait     = 40 * time.Microsecond
	maxWaitsCounted = 100
	waitsToSpin     = 4

	// A yield that takes longer than this has let another thread run.
	slowYield          = 2 * time.Microsecond
	quickYieldsToTrust = 16
	slowYieldsToPull   = 10 // of the last 16
	yieldsPerGosched   = 16
	testsPerYield      = 64
)

// spinPolicy decides what a waiter does when polling has brought nothing. It reads
// no clock and makes no call: spin.go does, and tells it what happened.
//
// It learns whether ranks outnumber CPUs from how long a yield takes. No count made
// on one node could tell, since other steps and containers share the CPUs too.
type spinPolicy struct {
	inProcess      bool   // the other ranks are goroutines of this process
	crowded        bool   // a yield has lately let another thread run
	quickYields    int    // in a row, up to quickYieldsToTrust
	recentYields   uint16 // a bit for each, set if it was slow
	waitsSinceLink int    // up to maxWaitsCounted
	idleTests      uint
}

// An action is what a waiter does next.
type action uint8

const (
	keepPolling action = iota
	yieldToThreads
	yieldToGoroutines // not the default, because it wakes an idle thread each time
	stopSpinning
)

// idlePeriod is the part of a wait since its last progress.
type idlePeriod struct {
	start       time.Duration
	nextYield   time.Duration // after start
	nextGosched time.Duration // likewise
	yields      int
}

func idleFrom(now time.Duration) idlePeriod {
	return idlePeriod{start: now, nextYield: firstYield, nextGosched: firstGosched}
}

// next returns the action of a waiter that has been idle since p began.
// goroutineWaits says that another goroutine is known to want the engine or a CPU.
func (s *spinPolicy) next(p *idlePeriod, now time.Duration, goroutineWaits bool) action {
	idle := now - p.start
	// On a shared CPU time passes without this rank running, so yields must pass too.
	spunEnough := idle > time.Duration(s.waitsSinceLink+1)*spinPerWait && (!s.crowded || p.yields > s.waitsSinceLink)
	goschedDue := idle > p.nextGosched && (!s.crowded || p.yields > yieldsPerGosched)
	var next action
	switch {
	case spunEnough:
		return stopSpinning
	case goschedDue:
		p.nextGosched *= 2
		next = yieldToGoroutines
	case goroutineWaits || s.inProcess:
		next = yieldToGoroutines
	case idle < p.nextYield && !s.crowded:
		return keepPolling
	default:
		p.nextYield = max(idle+quickYieldEvery, firstYield)
		next = yieldToThreads
	}
	p.yields++
	return next
}

// afterIdleTest is next for a program that tests in a loop of its own, and has found nothing.
// periodic is set for one test in testsPerYield.
func (s *spinPolicy) afterIdleTest() (next action, periodic bool) {
	s.idleTests++
	periodic = s.idleTests%testsPerYield == 0
	switch {
	case s.idleTests%(2*testsPerYield) == 0:
		return yieldToGoroutines, periodic
	case periodic || s.sharesCPU():
		return yieldToThreads, periodic
	}
	return keepPolling, periodic
}

// noteYield records how long a yield to threads took.
func (s *spinPolicy) noteYield(took time.Duration) {
	s.recentYields <<= 1
	if took > slowYield {
		s.recentYields |= 1
		s.quickYields = 0
		s.crowded = true
		return
	}
	s.quickYields = min(s.quickYields+1, quickYieldsToTrust)
	if s.quickYields == quickYieldsToTrust {
		s.crowded = false
	}
}

func (s *spinPolicy) noteWait() { s.waitsSinceLink = min(s.waitsSinceLink+1, maxWaitsCounted) }

// noteLink shortens the spins, because more links tend to follow, and making them needs a CPU.
func (s *spinPolicy) noteLink() { s.waitsSinceLink = 0 }

// linking says that a link has only just been made. The peer may still be starting, so spinning would gain nothing.
func (s *spinPolicy) linking() bool { return s.waitsSinceLink < waitsToSpin }

func (s *spinPolicy) sharesCPU() bool { return s.crowded || s.inProcess }

// takesTurns says that a peer probably does not run while this rank does. It needs more evidence
// than crowded, because a rank that acts on it by pulling stops yielding, and so stops learning.
func (s *spinPolicy) takesTurns() bool { return bits.OnesCount16(s.recentYields) >= slowYieldsToPull }
