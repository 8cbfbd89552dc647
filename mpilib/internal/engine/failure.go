package engine

import (
	"errors"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// OnFailure has f called with each peer that dies, or whose link ends, from now on.
func (e *Engine) OnFailure(f func(peer int)) { e.onFailure = append(e.onFailure, f) }

// OnGoodbye has f called with each peer that finishes from now on.
func (e *Engine) OnGoodbye(f func(peer int)) { e.onFinished = append(e.onFinished, f) }

// PeerErr returns nil, or the *PeerError of a peer that has died or finished.
func (e *Engine) PeerErr(peer int) error {
	if e.known(peer) != nil || e.forgotten(peer) {
		return e.peer(peer).err
	}
	return nil
}

// Gone reports whether no message can reach a peer any more. One that has only finished still hears them.
func (e *Engine) Gone(peer int) bool { return e.peer(peer).gone }

// Fail records proof, such as the launcher's word, that a peer has died. What the peer sent
// before that can still be received.
func (e *Engine) Fail(peer int, cause error) {
	e.Drain()
	p := e.peer(peer)
	e.lose(p, Died, cause)
	e.prove(p)
}

// Drain takes in the frames that have already arrived.
func (e *Engine) Drain() {
	const rounds = 1024 // live peers could keep the loop going
	for range rounds {
		e.pacing.hasten()
		if !e.poll() {
			break
		}
	}
}

// Lost implements transport.Engine.
func (e *Engine) Lost(peer int, cause error) {
	p := e.peer(peer)
	e.lose(p, Died, cause)
	if errors.Is(cause, transport.ErrEnded) {
		e.prove(p)
	}
}

func (e *Engine) peerError(p *peer, fate Fate, cause error) error {
	return &PeerError{Peer: p.index, ID: p.id, Foreign: p.id.Job != e.config.Job, Fate: fate, Cause: cause}
}

// lose ends everything that needs p. After its goodbye, that is no failure.
func (e *Engine) lose(p *peer, fate Fate, cause error) {
	if p.gone || p.self {
		return
	}
	e.recall(p)
	failed := p.err == nil
	if failed {
		p.err = e.peerError(p, fate, cause)
	}
	p.gone, e.unsettled = true, true
	e.disconnect(p)
	if p.proved { // otherwise SeekProof needs its address
		e.reportUnneeded(p)
	}
	for f := p.queue.head; f != nil; f = f.next {
		f.begun = false
	}
	for _, r := range e.requests.pendingWith(p) {
		r.Abandon(p.err)
	}
	for p.queue.head != nil {
		e.frames.put(p.queue.pop())
	}
	if !failed {
		if p.index >= e.config.Size {
			e.ended = append(e.ended, p)
		}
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
	for _, r := range c.e.requests.unfinishedOn(c) {
		wildcard := r.lane == User && r.awaitsAnyone()
		if r.lane == Collective || wildcard {
			reported = reported || wildcard
			r.Abandon(p.err)
		}
	}
	if !reported {
		c.unreported = append(c.unreported, p.err)
	}
}
