package memory

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/gompi-hpc/gompi/mpilib/internal/cache"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// segments are the pieces of the heap that a rank offers to its peers.
type segments struct {
	tickets atomic.Uint64
	offered sync.Map // of a ticket to its []byte
}

var errNoSegment = errors.New("the peer has no such segment")

// NewSegment implements transport.Sharer.
func (t *Transport) NewSegment(size int) (*transport.Segment, error) {
	bytes, ticket := cache.Alloc(size), t.segments.tickets.Add(1)
	t.segments.offered.Store(ticket, bytes)
	withdraw := func() error {
		t.segments.offered.Delete(ticket)
		return nil
	}
	return &transport.Segment{Bytes: bytes, Ticket: ticket, Unmap: withdraw}, nil
}

// OpenSegment implements transport.Sharer.
func (*Transport) OpenSegment(_ context.Context, address []byte, ticket uint64) (*transport.Segment, error) {
	maker, err := find(address)
	if err != nil {
		return nil, err
	}
	found, _ := maker.segments.offered.Load(ticket)
	bytes, offered := found.([]byte)
	if !offered {
		return nil, errNoSegment
	}
	return &transport.Segment{Bytes: bytes, Ticket: ticket}, nil
}
