package engine

import (
	"time"

	"github.com/gompi-hpc/gompi/internal/stall"
)

// Snapshot is what a rank is doing, for a stall report.
type Snapshot struct {
	Progress uint64 // changes whenever an operation completes or a long message advances
	Finished bool   // Finish has been called
	Waits    []Waiting
}

// Waiting is one parked goroutine.
type Waiting struct {
	Op      string
	Comm    string
	CommID  uint64
	Lane    Lane
	Peer    int // a peer index, AnySource or NoRank
	Tag     int // or AnyTag
	Sending bool
	Since   time.Time
	File    string // of the program's call
	Line    int
}

// Blocker is a Canceler whose request stands for others. Blocking returns one of
// them that is not done, or nil.
type Blocker interface{ Blocking() *Request }

// Snapshot returns the state of the rank. It is called without the lock. Waiters
// park within milliseconds, so only those that are not stalled are missing.
func (e *Engine) Snapshot() Snapshot {
	e.Lock()
	defer e.Unlock()
	s := Snapshot{Progress: e.progress, Finished: e.finishing}
	for _, p := range e.waiting.parked {
		s.Waits = append(s.Waits, p.describe())
	}
	return s
}

func (p *waiter) describe() Waiting {
	w := Waiting{Op: p.op, Lane: Collective, Peer: p.rank, Tag: AnyTag, Since: p.since}
	c := p.comm
	if r := p.request; r != nil {
		if b, ok := r.owner.(Blocker); ok && b.Blocking() != nil {
			r = b.Blocking()
		}
		c, w.Lane, w.Peer, w.Tag, w.Sending = r.comm, r.lane, r.rank, r.tag, r.sending
	}
	if c != nil {
		w.Comm, w.CommID = c.displayName(), c.id
		if w.Peer >= 0 && w.Peer < c.size {
			w.Peer = c.Peer(w.Peer)
		}
	}
	w.File, w.Line = stall.CallSite(p.callers[:p.depth])
	return w
}
