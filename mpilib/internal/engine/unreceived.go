package engine

import (
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// A test job can find the messages that the program has sent and never received. Each
// rank calls AwaitDelivery, all meet in a barrier, and each then calls Unreceived.
//
// Only eager messages count. The sender of any other learns that it was not received.

// An Unreceived describes a message of the program's that no receive has matched.
type Unreceived struct {
	Comm        string // empty if this rank has closed it
	Source, Tag int    // Source is a rank of Comm
	Bytes       int
}

type unreceivedState struct {
	first       *Unreceived
	count       int
	unconfirmed map[int]bool // the peers that AwaitDelivery waits for
}

// TrackUnreceived prepares for the other calls of this file. Every rank of the job must call it.
func (e *Engine) TrackUnreceived() {
	e.unreceived = &unreceivedState{unconfirmed: map[int]bool{}}
	e.HandleActive(TopicDeliveryQuery, func(peer int, _ []byte) { e.SendActive(peer, TopicDeliveryAnswer, nil) })
	e.HandleActive(TopicDeliveryAnswer, func(peer int, _ []byte) { delete(e.unreceived.unconfirmed, peer) })
}

// AwaitDelivery waits until all that this rank has sent has reached the engines of its live peers.
func (e *Engine) AwaitDelivery(ctx context.Context) error {
	for p := range e.peers.Values() {
		if p.index < e.config.Size && (p.link != nil || p.needsLink()) {
			e.unreceived.unconfirmed[p.index] = true
			e.SendActive(p.index, TopicDeliveryQuery, nil) // it follows the messages
		}
	}
	return e.Await(ctx, "Close", delivered{e})
}

type delivered struct{ e *Engine }

func (d delivered) Ready(bool) bool {
	for peer := range d.e.unreceived.unconfirmed {
		if !d.e.Gone(peer) {
			return false
		}
	}
	return true
}

// noteDropped counts a message that is dropped because the program has closed its communicator.
func (e *Engine) noteDropped(h *transport.Header) {
	if e.unreceived == nil {
		return
	}
	if _, intact := e.tombstones.find(h.Context); intact {
		e.unreceived.add("", h)
	}
}

func (u *unreceivedState) add(comm string, h *transport.Header) {
	if h.Kind != kindEager || Lane(h.Lane) != User {
		return
	}
	u.count++
	if u.first == nil {
		u.first = &Unreceived{Comm: comm, Source: int(h.Source), Tag: int(h.Tag), Bytes: int(h.Length)}
	}
}

// Unreceived drops the program's messages that still wait. It returns how many have never been
// received, and one of them or nil. Those of a revoked communicator do not count.
func (e *Engine) Unreceived() (count int, example *Unreceived) {
	for _, c := range e.comms {
		waiting := &c.lanes[User].unexpected
		for c.err == nil && c.size > 0 {
			f := waiting.find(AnySource, AnyTag)
			if f == nil {
				break
			}
			e.unreceived.add(c.displayName(), &f.header)
			e.frames.put(waiting.remove(f))
		}
	}
	return e.unreceived.count, e.unreceived.first
}
