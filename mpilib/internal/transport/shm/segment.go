package shm

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// NewSegment implements transport.Sharer.
func (t *Transport) NewSegment(size int) (*transport.Segment, error) {
	r, err := t.newRegion(size)
	if err != nil {
		return nil, fmt.Errorf("make %d bytes of shared memory: %w", size, err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tickets++
	ticket := t.tickets
	t.segments[ticket] = r
	return &transport.Segment{Bytes: r.bytes, Ticket: ticket, Unmap: func() error { return t.closeSegment(ticket) }}, nil
}

func (t *Transport) closeSegment(ticket uint64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.segments[ticket]
	delete(t.segments, ticket)
	return r.close()
}

var errNoSegment = errors.New("the peer has no such segment")

// OpenSegment implements transport.Sharer.
func (t *Transport) OpenSegment(ctx context.Context, encoded []byte, ticket uint64) (*transport.Segment, error) {
	a, err := decodeAddress(encoded)
	if err != nil {
		return nil, err
	}
	if ticket == 0 {
		return nil, errNoSegment
	}
	if t.config.InProcess {
		return inProcess.openSegment(a, ticket)
	}
	reply, err := call(ctx, a, greeting{Token: a.Token, Rank: uint32(t.config.Self.Rank), Ticket: ticket}, nil, 1)
	if err != nil {
		return nil, err
	}
	r, err := mapRegion(reply.fds[0], int(reply.Size))
	err = errors.Join(err, unix.Close(reply.fds[0]))
	if err != nil {
		return nil, err
	}
	return &transport.Segment{Bytes: r.bytes, Ticket: ticket, Unmap: r.close}, nil
}
