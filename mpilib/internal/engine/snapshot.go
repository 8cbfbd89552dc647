package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
)

// Snapshot is what a rank is doing, for a stall report.
type Snapshot struct {
	Progress uint64 // changes whenever an operation completes or a long message advances
	Finished bool   // Finish has been called
	Waits    []Waiting
}

// Waiting is one parked goroutine, or one thing that the program polls for.
type Waiting struct {
	Op      string
	Comm    string
	CommID  uint64
	Lane    Lane
	Peer    int // a peer index, AnySource or NoRank
	Tag     int // or AnyTag
	Sending bool
	Polling bool
	Since   time.Time
	Source  string // FILE:LINE of the program's call, or of its go statement
}

// Blocker is a Canceler or a Condition that stands for other requests. Blocking returns one of
// them that is not done, or nil.
type Blocker interface{ Blocking() *Request }

// Snapshot returns the state of the rank. It is called without the lock. Waiters
// park within milliseconds, so only those that are not stalled are missing.
func (e *Engine) Snapshot() Snapshot {
	e.Lock()
	defer e.Unlock()
	e.RecallLeases() // which counts their progress
	polled := e.samplePolling()
	s := Snapshot{Progress: e.progress, Finished: e.finishing, Waits: polled}
	longestFirst := func(a, b *waiter) int { return a.since.Compare(b.since) }
	for _, p := range slices.SortedStableFunc(slices.Values(e.waiting.parked), longestFirst) {
		s.Waits = append(s.Waits, p.describe())
	}
	return s
}

func (p *waiter) describe() Waiting {
	w := p.wait.describe(p.callers[:p.depth])
	w.Since, w.Source = p.since, cmp.Or(p.creator, w.Source)
	if w.Source == "" && !p.asked {
		// Only the goroutine itself can find its go statement. The next snapshot has the answer.
		p.asked = true
		p.ask <- struct{}{}
	}
	return w
}

func (w *wait) describe(callers []uintptr) Waiting {
	d := Waiting{Op: w.op, Lane: Collective, Peer: w.rank, Tag: AnyTag, Source: stall.SourceLine(stall.CallSite(callers))}
	c := w.comm
	r := w.request
	if b, ok := w.condition.(Blocker); ok {
		r = b.Blocking()
	}
	if r != nil {
		if b, ok := r.owner.(Blocker); ok && b.Blocking() != nil {
			r = b.Blocking()
		}
		c, d.Lane = r.comm, r.lane
		d.Peer, d.Tag = r.rank, r.tag
		d.Sending = r.sending
	}
	if c != nil {
		d.Comm, d.CommID = c.displayName(), c.id
		if d.Peer >= 0 && d.Peer < c.size {
			d.Peer = c.Peer(d.Peer)
		}
	}
	return d
}
