package engine

import (
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// OnFailure has f called with each peer that dies from now on.
func (e *Engine) OnFailure(f func(peer int)) { e.onFailure = append(e.onFailure, f) }

// PeerErr returns nil, or the *PeerError of a peer that has died or finished.
func (e *Engine) PeerErr(peer int) error {
	if peer < len(e.peers) && e.peers[peer] != nil {
		return e.peers[peer].err
	}
	return nil
}

// Gone reports whether no message can reach a peer any more. One that has only finished still hears them.
func (e *Engine) Gone(peer int) bool { return e.peer(peer).gone }

// Fail records the launcher's word that a peer has died. What the peer sent
// before that can still be received.
func (e *Engine) Fail(peer int, cause error) {
	// A dead peer adds nothing, but live ones could keep this loop going.
	const rounds = 1024
	for range rounds {
		if !e.poll() {
			break
		}
	}
	e.lose(e.peer(peer), Died, cause)
}

// Lost implements transport.Host.
func (e *Engine) Lost(peer int, cause error) { e.lose(e.peer(peer), Died, cause) }

func (e *Engine) peerError(p *peer, fate Fate, cause error) error {
	return &PeerError{Peer: p.index, ID: p.id, Foreign: p.id.Job != e.config.Job, Fate: fate, Cause: cause}
}

// lose ends everything that needs p. After its goodbye, that is no failure.
func (e *Engine) lose(p *peer, fate Fate, cause error) {
	if p.gone || p.self {
		return
	}
	failed := p.err == nil
	if failed {
		p.err = e.peerError(p, fate, cause)
	}
	p.gone, e.unsettled = true, true
	for f := p.queue.head; f != nil; f = f.next {
		f.begun = false
	}
	for r := range e.requests.pending {
		if r.peer == p {
			r.Abandon(p.err)
		}
	}
	for p.queue.head != nil {
		e.frames.put(p.queue.pop())
	}
	if !failed {
		return
	}
	e.failures = append(e.failures, p.index)
	for _, c := range e.comms {
		c.noteFailure(p)
	}
	for _, f := range e.onFailure {
		e.due = append(e.due, func() { f(p.index) })
	}
}

// noteFailure ends the collectives of a communicator that p belongs to. Receives
// from any source might have been meant for p, so they hear of it too, once.
func (c *Comm) noteFailure(p *peer) {
	if c.RankOf(p.index) == NoRank {
		return
	}
	if c.broken == nil {
		c.broken = p.err
	}
	reported := false
	for r := range c.e.requests.pending {
		wildcard := r.lane == User && r.awaitsAnyone()
		if r.comm == c && (r.lane == Collective || wildcard) {
			reported = reported || wildcard
			r.Abandon(p.err)
		}
	}
	if !reported {
		c.unreported = append(c.unreported, p.err)
	}
}

// The tags of a Goodbye frame.
const (
	goodbye      = 0
	goodbyeHeard = 1
)

// Finish tells each peer that has a link, or makes one later, that this rank
// will post nothing more. The engine goes on serving them until Stop.
func (e *Engine) Finish() {
	e.finishing = true
	for r := range e.requests.pending {
		if r.state == posted || r.state == probing {
			r.Complete(errSessionClosed)
		}
	}
	for _, p := range e.peers {
		if p != nil && p.link != nil {
			e.sayGoodbye(p)
		}
	}
}

func (e *Engine) sayGoodbye(p *peer) {
	if !p.saidGoodbye {
		p.saidGoodbye = true
		e.control(p, transport.Header{Kind: transport.Goodbye, Tag: goodbye}, nil)
	}
}

func (e *Engine) onGoodbye(p *peer, h *transport.Header) {
	e.unsettled = true
	if h.Tag == goodbyeHeard {
		p.heardGoodbye = true
		return
	}
	if p.err != nil {
		return
	}
	p.err = e.peerError(p, Finished, nil)
	for r := range e.requests.pending {
		unmatched := r.state == posted || r.state == probing || r.state == offered || r.state == queued && r.frame.offers()
		if r.peer == p && unmatched {
			r.Abandon(p.err)
		}
	}
	if p.index >= e.config.Size {
		// Another job shares no final barrier with this one, and need not outlast it.
		e.control(p, transport.Header{Kind: transport.Goodbye, Tag: goodbyeHeard}, nil)
	}
}

// farewell is the condition that no linked peer from an index on needs this rank.
type farewell struct {
	e     *Engine
	first int
}

func (f *farewell) Ready(bool) bool {
	for _, p := range f.e.peers[min(f.first, len(f.e.peers)):] {
		if p == nil || p.gone {
			continue
		}
		if p.needsLink() || p.link != nil && p.err == nil && !p.heardGoodbye {
			return false
		}
	}
	return true
}

// Linger waits, after Finish, until no peer with a link needs this rank any
// more. After a barrier over the job, that leaves only the peers of other jobs.
func (e *Engine) Linger(ctx context.Context, afterBarrier bool) error {
	f := &farewell{e: e}
	if afterBarrier {
		f.first = e.config.Size
	}
	return e.await(ctx, &wait{op: "Close", rank: NoRank, condition: f})
}

// watch links to the peers that something waits for. Such a peer then says when
// it finishes, and its death ends the link. It runs a few times a second.
func (e *Engine) watch() {
	if e.shared != nil {
		e.shared.FindDead()
	}
	for r := range e.requests.pending {
		if r.peer != nil {
			e.watchPeer(r.peer)
		}
	}
	for _, w := range e.waiting.parked {
		switch r := e.wildcardOf(w); {
		case w.condition != nil && w.rank >= 0:
			e.watchPeer(e.peer(w.comm.Peer(w.rank)))
		case r != nil:
			// Another goroutine of this rank might be about to send, or to cancel.
			if w.hopeless++; e.watchAnyone(r.comm) {
				w.hopeless = 0
			} else if w.hopeless > hopelessWatches {
				r.Complete(ErrNoSenderLeft)
			}
		}
	}
}

const hopelessWatches = 8

// wildcardOf returns the receive from any source that w cannot end without, or nil.
func (e *Engine) wildcardOf(w *waiter) *Request {
	r := w.request
	if r == nil {
		return nil
	}
	if whole, ok := r.owner.(Blocker); ok {
		if r = whole.Blocking(); r == nil || r.lane != User {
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
