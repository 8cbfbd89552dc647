package engine

import (
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// A lost link fails whatever needs the peer, but the peer may live on behind a broken
// network. Proof that it does not is its goodbye, a call of Fail, the word of a
// transport that asks this node's kernel, or the launcher's that it has closed its session.

// OnProof has f called with each peer for which HasEnded becomes true from now on.
func (e *Engine) OnProof(f func(peer int)) { e.onProof = append(e.onProof, f) }

// HasEnded reports whether a peer is certain to have died or finished.
func (e *Engine) HasEnded(peer int) bool { return e.PeerErr(peer) != nil && e.peer(peer).proved }

// Suspects returns the ranks that have failed without proof that they have ended.
func (c *Comm) Suspects() []int {
	var ranks []int
	for _, index := range c.e.failures {
		if c.e.peers.Get(index).proved {
			continue
		}
		if rank := c.RankOf(index); rank != NoRank {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func (e *Engine) prove(p *peer) {
	if p.proved || p.self {
		return
	}
	p.proved, e.unsettled = true, true
	if p.gone {
		e.reportUnneeded(p)
		e.disconnect(p)
	}
	for _, f := range e.onProof {
		e.due = append(e.due, func() { f(p.index) })
	}
}

// SeekProof asks the transports and the launcher, in the background, whether a peer has ended. If so, it calls Fail.
func (e *Engine) SeekProof(peer int) {
	p := e.peer(peer)
	if p.proved || p.seeking || p.self || e.stopped {
		return
	}
	p.seeking = true
	transports := e.transports
	e.helpers.Go(func() {
		ended := slices.ContainsFunc(transports, func(t transport.Transport) bool { return e.showsEnd(t, p) })
		if !ended && peer >= e.config.Size && e.config.HasClosed != nil {
			// Another job shares no final barrier with this one, so it may go before a link can carry its goodbye.
			ended = e.config.HasClosed(e.lifetime, p.id)
		}
		e.Lock()
		defer e.Unlock()
		p.seeking = false
		if ended && !e.stopped {
			e.Fail(peer, transport.ErrEnded)
		}
	})
}

// showsEnd is called without the lock.
func (e *Engine) showsEnd(t transport.Transport, p *peer) bool {
	witness, able := t.(transport.Witness)
	if !able {
		return false
	}
	address, err := e.config.Address(e.lifetime, p.id, t.Name())
	return err == nil && witness.HasEnded(address)
}
