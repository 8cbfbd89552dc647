package engine

import (
	"cmp"
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// The tags of a Goodbye frame.
const (
	goodbye          = 0
	goodbyeHeard     = 1
	goodbyeReceiving = 2 // the sender keeps some receives, and refuses each RTS that none matches
)

// Finish tells each peer that has a link, or makes one later, that this rank
// will post nothing more. The engine goes on serving them until Stop.
// Unmatched receives end, except those that are kept, for which see AwaitKept.
func (e *Engine) Finish(kept ...*Request) {
	e.Drain() // a message that is here still meets its receive, and shows any mistake
	e.finishing = true
	keeps := map[*Request]bool{}
	for _, r := range kept {
		keeps[r] = true
	}
	for r := range e.requests.pending {
		switch {
		case r.state != posted && r.state != probing:
		case keeps[r]:
			e.keepsReceives = true
		default:
			r.Complete(errSessionClosed)
		}
	}
	if e.keepsReceives {
		for _, c := range e.comms {
			e.dropUnexpected(&c.lanes[User])
		}
	}
	for p := range e.peers.Values() {
		if p.link != nil {
			e.sayGoodbye(p)
		}
	}
}

func (e *Engine) sayGoodbye(p *peer) {
	if p.saidGoodbye {
		return
	}
	p.saidGoodbye = true
	h := transport.Header{Kind: kindGoodbye, Tag: goodbye}
	if e.keepsReceives {
		h.Tag = goodbyeReceiving
	}
	e.control(p, h, nil)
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
	e.recall(p)
	p.err = e.peerError(p, Finished, nil)
	p.keepsReceives = h.Tag == goodbyeReceiving
	e.prove(p)
	for _, f := range e.onFinished {
		e.due = append(e.due, func() { f(p.index) })
	}
	for _, r := range e.requests.pendingWith(p) {
		unmatched := r.state == posted || r.state == probing || r.state == awaitingCTS || r.state == queued && r.frame.isRTS()
		mayMatch := p.keepsReceives && r.sending && r.lane == User
		if unmatched && !mayMatch {
			r.Abandon(cmp.Or(r.cancelled.cause, p.err))
		}
	}
	if p.index >= e.config.Size {
		// Another job shares no final barrier with this one, and need not outlast it.
		e.control(p, transport.Header{Kind: kindGoodbye, Tag: goodbyeHeard}, nil)
	}
}

// keptReceive is the condition that a receive is done, or that every rank that could send to it has finished.
type keptReceive struct{ r *Request }

func (k keptReceive) Ready(bool) bool {
	r, c := k.r, k.r.comm
	switch {
	case r.state != posted:
		return r.Done()
	case r.rank == AnySource:
		return c.size == 1 || !c.e.watchAnyone(c)
	}
	c.e.watchPeer(r.peer) // whose goodbye ends r
	return r.peer.self
}

// AwaitKept waits, after Finish, until a kept receive is done. If no message can come for it, it ends with ErrClosed.
func (e *Engine) AwaitKept(ctx context.Context, r *Request) error {
	if err := e.Await(ctx, "Close", keptReceive{r}); err != nil {
		return err
	}
	r.Complete(errSessionClosed)
	return nil
}

// peersFinished is the condition that no linked peer from an index on needs this rank.
type peersFinished struct {
	e     *Engine
	first int
}

func (f *peersFinished) Ready(bool) bool {
	for p := range f.e.peers.Values() {
		if p.index < f.first || p.gone {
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
	f := &peersFinished{e: e}
	if afterBarrier {
		f.first = e.config.Size
	}
	return e.await(ctx, &wait{op: "Close", rank: NoRank, condition: f})
}
