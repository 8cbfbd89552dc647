package engine

import (
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// watch links to the peers that something waits for. Such a peer then says when
// it finishes, and its death ends the link. It runs a few times a second, and may release the lock.
func (e *Engine) watch() {
	for _, t := range e.transports {
		if prober, ok := t.(transport.Prober); ok {
			prober.FindDead()
		}
	}
	e.unwatched = shrunk(slices.DeleteFunc(e.unwatched, (*peer).needsNoWatch))
	for _, p := range e.unwatched {
		if len(e.requests.pendingWith(p)) > 0 {
			e.watchPeer(p)
		}
	}
	for _, w := range e.waiting.tested {
		if w.condition != nil && w.rank >= 0 {
			e.watchPeer(e.peer(w.comm.Peer(w.rank)))
		}
	}
	e.watchWildcards()
}

func (p *peer) needsNoWatch() bool { return p.watched || p.link != nil || p.gone || p.self }

// nextWatch returns how long the background goroutine may sleep on the transports.
func (e *Engine) nextWatch() time.Duration {
	if e.config.ToldOfDeaths && e.hasNothingToWatch() {
		return idleWatchInterval
	}
	return watchInterval
}

// hasNothingToWatch reports whether the rank is blocked, and will hear if a peer that it needs finishes.
// In doubt it says no.
func (e *Engine) hasNothingToWatch() bool {
	parked := e.waiting.parked
	if len(parked) > 1 || slices.ContainsFunc(e.unwatched, func(p *peer) bool { return !p.needsNoWatch() }) {
		return false
	}
	if len(parked) == 0 {
		return e.finishing
	}
	w := parked[0]
	if w.condition != nil && w.rank >= 0 && e.known(w.comm.Peer(w.rank)) == nil {
		return false
	}
	return e.wildcardOf(w) == nil && time.Since(e.born) > quietStart
}

// watchesWithoutSender is how many watches in a row must find that no message can come.
const watchesWithoutSender = 8

// watchWildcards fails the waits for a message from any source, once every other member has
// finished and the program is idle. A program at work may yet send to itself, cancel, or close.
func (e *Engine) watchWildcards() {
	suspect := false
	for _, w := range e.waiting.parked {
		r := e.wildcardOf(w)
		if r == nil || e.watchAnyone(r.comm) {
			w.withoutSender = 0
			continue
		}
		w.withoutSender++
		suspect = suspect || w.withoutSender > 0
	}
	if !suspect {
		return
	}
	working := e.programWorks()
	for _, w := range e.waiting.parked {
		r := e.wildcardOf(w)
		switch {
		case r == nil:
		case working:
			w.withoutSender = -watchesWithoutSender // asking is costly, so do not ask again soon
		case w.withoutSender > watchesWithoutSender:
			r.Complete(ErrNoSenderLeft)
		}
	}
}

// programWorks releases the lock meanwhile.
func (e *Engine) programWorks() bool {
	if e.config.Working == nil {
		return false
	}
	e.Unlock()
	defer e.Lock()
	return e.config.Working()
}

// wildcardOf returns the receive from any source that w cannot end without, or nil.
func (e *Engine) wildcardOf(w *waiter) *Request {
	r := w.request
	if r == nil {
		return nil
	}
	if whole, ok := r.owner.(Blocker); ok {
		r = whole.Blocking()
		if r == nil || r.lane != User {
			return nil
		}
	}
	if !r.awaitsAnyone() {
		return nil
	}
	if w.forAny { // any other operation might yet end the wait
		if e.requests.owned.head != nil {
			return nil
		}
		for other := range e.requests.pending {
			if other.comm != r.comm || !other.awaitsAnyone() {
				return nil
			}
		}
	}
	return r
}

func (r *Request) awaitsAnyone() bool {
	return r.rank == AnySource && (r.state == posted || r.state == probing)
}

func (e *Engine) watchPeer(p *peer) {
	if !p.watched {
		p.watched = true
		e.dial(p)
	}
}

// watchAnyone watches some members of c that could still send, more of them the
// more have finished, and reports whether there is one.
func (e *Engine) watchAnyone(c *Comm) bool {
	quota, found := 1, c.size == 1
	for i := 1; i < c.size && quota > 0; i++ {
		p := e.peer(c.Peer((c.rank + i) % c.size))
		if p.err != nil {
			quota += 8
			continue
		}
		e.watchPeer(p)
		quota, found = quota-1, true
	}
	return found
}
