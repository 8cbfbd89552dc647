package engine

import (
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/shm"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// Segment is memory that several ranks of a node have mapped.
type Segment = shm.Segment

// NewSegment makes zeroed memory that local peers can open by its ticket until
// it is closed, if shared memory is in use. It is called without the lock.
func (e *Engine) NewSegment(size int) (*Segment, error) {
	if e.shared == nil {
		return shm.PrivateSegment(size), nil
	}
	return e.shared.NewSegment(size)
}

// OpenSegment maps a segment that a local peer made. It is called without the lock.
func (e *Engine) OpenSegment(ctx context.Context, peer int, ticket uint64) (*Segment, error) {
	if e.shared == nil || !e.Local(peer) {
		return nil, errNoSegments
	}
	address, err := e.config.Address(ctx, transport.Identity{Job: e.config.Job, Rank: peer}, e.shared.Name())
	if err != nil {
		return nil, err
	}
	return e.shared.OpenSegment(ctx, address, ticket)
}

// Nudge wakes a peer, if it sleeps, to look at a segment that this rank has
// just changed with an atomic store.
func (e *Engine) Nudge(peer int) {
	switch p := e.peer(peer); {
	case p.self:
		e.unsettled = true
	case p.shared:
		e.shared.Nudge(peer)
	default:
		e.control(p, transport.Header{Kind: transport.Watch}, nil)
	}
}
