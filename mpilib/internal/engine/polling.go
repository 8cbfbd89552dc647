package engine

import (
	"cmp"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
)

// A program that tests in a loop of its own never parks, so a Snapshot has to find its waits
// another way. Once it sees failed tests and no progress, it has the next tests timed: up to
// testsPerSeries of them, from one Snapshot to the next. A rank that makes progress times none.
//
// This file only measures. Whether the program works between its tests is for stall.WorkingBeside.

const (
	testsPerSeries = 4096
	maxPolled      = 64 // waits kept from one series
	// A loop has ended if it has made no test for a few of its longest gaps, and this much more.
	loopEndMargin = 250 * time.Millisecond
	// How long the goroutines are examined after PollingLoops.
	examination = 50 * time.Millisecond
	// A process whose loop only sleeps uses less CPU time than the sum of these.
	cpuPerSeries = 3 * time.Millisecond // to examine it
	cpuPerSleep  = 250 * time.Microsecond
	cpuPerSecond = 50 * time.Millisecond
)

// A Tester makes tests from another language, of which Go's stacks and clocks see too little.
// Its methods are called with the lock held, during a test that is being timed. Caller is also called before a wait parks.
type Tester interface {
	// Caller returns the name of the call, and the Source of what it waits for.
	Caller() (op, source string)
	// TimeOutside returns how long the program's own code has run since the last call, if that is known.
	TimeOutside() (time.Duration, bool)
}

type pollingState struct {
	timing atomic.Bool // read before the lock is taken
	// At the last Snapshot.
	progress  uint64
	idleTests uint

	testedAt time.Duration // the last Snapshot that followed a failed test; 0 if there has been progress since
	leftAt   time.Duration // when a timed test returned; 0 once the next has begun
	// Until then tests do not yield, or on a crowded node they would be all that an examination sees.
	examinedUntil time.Duration

	open, last, previous series
}

// A series is a run of timed tests. A gap is the time from one test's end to the next one's start.
type series struct {
	gaps, pauses     int // a pause is a gap that is long enough to have been a sleep
	outside, longest time.Duration
	cpuAtStart       time.Duration
	busy             bool // the process used more CPU time than sleeping explains
	inMain           bool
	polled           []polled
}

// polled is something that a test did not find.
type polled struct {
	key  pollKey
	wait Waiting
}

type pollKey struct {
	op, requestOp string
	source        string // if a Tester gave one
	comm          uint64
	rank, tag     int
}

// TimesTests reports whether tests are being timed. It needs no lock.
func (e *Engine) TimesTests() bool { return e.polls.timing.Load() }

// BeginTest is Lock for a call that tests without waiting. It ends a gap.
func (e *Engine) BeginTest() {
	if !e.TimesTests() {
		e.Lock()
		return
	}
	entered := time.Since(e.born)
	clockCost := time.Since(e.born) - entered
	e.Lock()
	p := &e.polls
	gap := max(entered-p.leftAt-clockCost, 0)
	if tester := e.config.Tester; tester != nil {
		if outside, known := tester.TimeOutside(); known {
			gap = outside
		}
	}
	if p.leftAt == 0 {
		return
	}
	p.leftAt = 0
	p.open.gaps++
	p.open.outside += gap
	p.open.longest = max(p.open.longest, gap)
	if gap/slowdown > stall.ShortestSleep {
		p.open.pauses++
	}
}

// EndTest is Unlock for such a call. It begins a gap.
func (e *Engine) EndTest() {
	switch p := &e.polls; {
	case !e.TimesTests():
	case p.open.gaps < testsPerSeries:
		p.leftAt = time.Since(e.born)
	default:
		e.closeSeries()
		p.timing.Store(false)
		p.leftAt = 0
	}
	e.Unlock()
}

// Missed notes that the test op has found r not done.
func (r *Request) Missed(op string) {
	if r.comm.e.TimesTests() {
		r.notePolled(op)
	}
}

// Missed notes that the test op has asked after a transfer that can no longer complete.
func (c *Comm) Missed(op string, rank, tag int, sending bool) {
	if c.e.TimesTests() {
		r := Request{comm: c, rank: c.Member(User, rank), tag: tag, sending: sending}
		r.notePolled(op)
	}
}

// GiveUp releases a probe that the test op has just posted. It does not complete it, since that would be progress.
func (r *Request) GiveUp(op string) {
	r.Missed(op)
	if r.Done() {
		r.comm.e.progress-- // nor is its failure, for which a program may poll for ever
	} else {
		r.list.remove(r)
	}
	r.Release()
}

func (r *Request) notePolled(op string) {
	e := r.comm.e
	var source string
	if e.config.Tester != nil {
		op, source = e.config.Tester.Caller()
	}
	s, key := &e.polls.open, pollKey{op, r.Op, source, r.comm.id, r.rank, r.tag}
	if len(s.polled) == maxPolled || slices.ContainsFunc(s.polled, func(p polled) bool { return p.key == key }) {
		return
	}
	var callers [256]uintptr
	depth := runtime.Callers(1, callers[:])
	s.inMain = s.inMain || includesFunction(callers[:depth], e.config.MainFunction)
	w := wait{op: op, request: r}
	described := w.describe(callers[:depth])
	described.Polling = true
	described.Source = cmp.Or(source, described.Source)
	s.polled = append(s.polled, polled{key, described})
}

func includesFunction(callers []uintptr, name string) bool {
	frames := runtime.CallersFrames(callers)
	for {
		frame, more := frames.Next()
		if frame.Function == name || !more {
			return frame.Function == name
		}
	}
}

func (e *Engine) closeSeries() {
	p, cpu := &e.polls, cpuTime()
	s := p.open
	explained := (cpuPerSeries+time.Duration(s.pauses)*cpuPerSleep)*slowdown + s.outside/(time.Second/cpuPerSecond)
	if e.config.SharedProcess {
		explained *= time.Duration(e.config.Size)
	}
	s.busy = cpu-s.cpuAtStart > explained
	p.previous, p.last, p.open = p.last, s, series{cpuAtStart: cpu}
}

func cpuTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now) // cannot fail with this clock
	return time.Duration(now.Nano())
}

// samplePolling is the part of a Snapshot that starts and ends series. It returns what the rank polls for.
func (e *Engine) samplePolling() (waits []Waiting) {
	p, now := &e.polls, time.Since(e.born)
	tested := p.idleTests != e.policy.idleTests
	p.idleTests = e.policy.idleTests
	switch {
	case p.progress != e.progress:
		p.timing.Store(false)
		p.testedAt, p.leftAt = 0, 0
		p.open, p.last, p.previous = series{}, series{}, series{}
	case !tested:
	case !e.TimesTests():
		p.open = series{cpuAtStart: cpuTime()}
		p.timing.Store(true)
		p.testedAt = now
	default:
		if p.open.gaps > 0 {
			e.closeSeries()
		}
		p.testedAt = now
	}
	if e.loops() {
		for _, polled := range p.last.polled {
			waits = append(waits, polled.wait)
		}
	} else if tested {
		e.progress++ // a rank that tests is alive, until it is seen to do so in a loop
	}
	p.progress = e.progress
	return waits
}

func (e *Engine) loops() bool {
	p := &e.polls
	patience := 3*max(p.last.longest, p.previous.longest) + loopEndMargin
	return len(p.last.polled) > 0 && time.Since(e.born)-p.testedAt <= patience
}

// PollingLoops describes the loop in which the last Snapshot found the rank polling, if it
// found one. It is called without the lock, just before the goroutines are examined.
func (e *Engine) PollingLoops() []stall.Loop {
	e.Lock()
	defer e.Unlock()
	if !e.loops() {
		return nil
	}
	e.polls.examinedUntil = time.Since(e.born) + examination
	// One series may have been disturbed, by the scheduler or the collector. Two in a row rarely are.
	last, previous := &e.polls.last, &e.polls.previous
	loop := stall.Loop{Gap: last.meanGap(), Busy: last.busy, InMain: last.inMain}
	if previous.gaps > 0 {
		loop.Gap, loop.Busy = min(loop.Gap, previous.meanGap()), loop.Busy && previous.busy
	}
	return []stall.Loop{loop}
}

func (s *series) meanGap() time.Duration {
	outside, gaps := s.outside, s.gaps
	if gaps >= testsPerSeries { // one gap in so many is the scheduler's doing
		outside, gaps = outside-s.longest, gaps-1
	}
	return outside / time.Duration(gaps) / slowdown
}
