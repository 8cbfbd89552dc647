// Package profile records what one rank spends in library calls, and turns
// the records of all ranks into a table and a Chrome trace-event file.
//
// A rank makes one Recorder at start-up and brackets each call with Begin and
// End. When the session closes, every rank sends its Snapshot to rank 0, which
// feeds them to a Summary and a TraceWriter. The package moves no data itself,
// and does not sample the program's own code: runtime/pprof does that.
package profile

import (
	"strings"
	"sync"
	"time"
)

// MaxEvents bounds a rank's trace, at 32 MiB. Later calls are only totalled.
const MaxEvents = 1 << 20

const (
	// maxPollGap is the longest time between two polls that is only the loop around them.
	maxPollGap = time.Microsecond
	// minTracedPolling keeps a program that polls between pieces of work from filling the trace.
	minTracedPolling = 10 * time.Microsecond
)

// A Recorder collects the calls of one rank. It is safe for concurrent use.
type Recorder struct {
	origin time.Time
	trace  bool

	mu      sync.Mutex
	index   map[string]int32 // into calls
	calls   []Call
	events  []Event
	dropped int64

	// Time in the library is the time during which any call is open, so
	// that concurrent and nested calls do not count twice.
	open      int
	openSince time.Duration
	inside    time.Duration

	// Polls that follow each other closely are one event, named after the first.
	polling bool // loop holds such polls, and no other call has ended since
	loop    Event
}

// Call totals one function on one rank.
type Call struct {
	Name  string
	Count int64
	Bytes int64
	Time  time.Duration
}

// Event is one call in a trace.
type Event struct {
	Start, Length time.Duration // Start counts from Snapshot.Origin
	Bytes         int64
	Call          int64 // index into Snapshot.Calls
}

// Snapshot is what a rank has recorded.
type Snapshot struct {
	Host    string
	Origin  time.Time     // when recording began
	Wall    time.Duration // since Origin
	Inside  time.Duration // the part of Wall spent in the library
	Calls   []Call
	Dropped int64   // calls past MaxEvents
	Events  []Event `json:"-"`
}

// NewRecorder starts the clock. With trace set it keeps each call as well as
// the totals.
func NewRecorder(trace bool) *Recorder {
	return &Recorder{origin: time.Now(), trace: trace, index: map[string]int32{}}
}

// A Span is a call in progress.
type Span struct {
	recorder *Recorder
	name     string
	bytes    int
	start    time.Duration
	poll     bool
}

// Begin opens a call that moves the given number of bytes. It drops C's prefix
// from the name, since only some of C's calls come with it, and none of Go's.
func (r *Recorder) Begin(name string, bytes int) Span {
	name = strings.TrimPrefix(name, "MPI_")
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Since(r.origin)
	r.enter(now)
	return Span{recorder: r, name: name, bytes: bytes, start: now}
}

// BeginPoll opens a call that tests without waiting. If another has only just
// ended, the program is waiting in a loop, and the time between the two counts too.
func (r *Recorder) BeginPoll(name string) Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	start := time.Since(r.origin)
	if last := r.loop.Start + r.loop.Length; r.polling && start-last <= maxPollGap {
		start = last
	} else {
		r.endLoop()
	}
	r.enter(start)
	return Span{recorder: r, name: name, start: start, poll: true}
}

func (r *Recorder) enter(now time.Duration) {
	r.open++
	if r.open == 1 {
		r.openSince = now
	}
}

// End closes the call.
func (s Span) End() { s.EndBytes(s.bytes) }

// EndBytes closes a call whose size was not known at Begin.
func (s Span) EndBytes(bytes int) {
	r := s.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Since(r.origin)
	r.open--
	if r.open == 0 {
		r.inside += now - r.openSince
	}
	i, known := r.index[s.name]
	if !known {
		i = int32(len(r.calls))
		r.index[s.name] = i
		r.calls = append(r.calls, Call{Name: s.name})
	}
	call := &r.calls[i]
	call.Count++
	call.Bytes += int64(bytes)
	call.Time += now - s.start
	event := Event{s.start, now - s.start, int64(bytes), int64(i)}
	switch {
	case !s.poll:
		r.endLoop()
		r.keep(event)
	case r.polling:
		r.loop.Length = now - r.loop.Start
	default:
		r.polling = true
		r.loop = event
	}
}

func (r *Recorder) endLoop() {
	if r.polling && r.loop.Length >= minTracedPolling {
		r.keep(r.loop)
	}
	r.polling = false
}

func (r *Recorder) keep(event Event) {
	switch {
	case !r.trace:
	case len(r.events) < MaxEvents:
		r.events = append(r.events, event)
	default:
		r.dropped++
	}
}

// Snapshot returns the calls that have ended so far.
func (r *Recorder) Snapshot() Snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.endLoop()
	return Snapshot{
		Origin:  r.origin,
		Wall:    time.Since(r.origin),
		Inside:  r.inside,
		Calls:   append([]Call(nil), r.calls...),
		Dropped: r.dropped,
		Events:  r.events[:len(r.events):len(r.events)], // only ever appended to
	}
}
