package engine

import (
	"context"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/cache"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// Segment is memory that several ranks of a node have mapped.
type Segment = transport.Segment

// SharesMemory reports whether local peers can open what NewSegment makes. It needs no lock.
func (e *Engine) SharesMemory() bool { return e.sharer != nil }

// NewSegment makes zeroed memory that local peers can open by its ticket until
// it is closed, if shared memory is in use. It is called without the lock.
func (e *Engine) NewSegment(size int) (*Segment, error) {
	if e.sharer == nil {
		return &Segment{Bytes: cache.Alloc(size)}, nil
	}
	// Peers will ask for it as they ask for a link, and a rank that spun on its only CPU would not answer.
	e.Lock()
	e.policy.noteLink()
	e.Unlock()
	return e.sharer.NewSegment(size)
}

// OpenSegment maps a segment that a local peer made. It is called without the lock.
func (e *Engine) OpenSegment(ctx context.Context, peer int, ticket uint64) (*Segment, error) {
	if e.sharer == nil || !e.Local(peer) {
		return nil, errNoSegments
	}
	address, err := e.config.Address(ctx, procid.ID{Job: e.config.Job, Rank: peer}, e.sharer.Name())
	if err != nil {
		return nil, err
	}
	return e.sharer.OpenSegment(ctx, address, ticket)
}

// WakePeer wakes a peer, if it sleeps, to look at a segment that this rank has
// just changed with an atomic store.
func (e *Engine) WakePeer(peer int) {
	p := e.peer(peer)
	switch {
	case p.self:
		e.unsettled = true
	case p.sharer != nil:
		p.sharer.Wake(peer)
	default:
		e.control(p, transport.Header{Kind: kindWatch}, nil)
	}
}
