package shm

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// Segment is memory that several ranks of a node have mapped, aligned to 128 bytes.
type Segment struct {
	Bytes  []byte
	Ticket uint64 // what the others pass to OpenSegment

	region *region
	maker  *Transport
}

// NewSegment makes zeroed memory that peers can open until it is closed. It needs no lock.
func (t *Transport) NewSegment(size int) (*Segment, error) {
	r, err := t.newRegion(size)
	if err != nil {
		return nil, fmt.Errorf("make %d bytes of shared memory: %w", size, err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tickets++
	s := &Segment{Bytes: r.bytes, Ticket: t.tickets, region: r, maker: t}
	t.segments[s.Ticket] = s
	return s, nil
}

// PrivateSegment makes a segment that nobody else can open.
func PrivateSegment(size int) *Segment {
	r := heapRegion(size)
	return &Segment{Bytes: r.bytes, region: r}
}

var errNoSegment = errors.New("the peer has no such segment")

// OpenSegment maps a segment of the peer at an address. It needs no lock.
func (t *Transport) OpenSegment(ctx context.Context, encoded []byte, ticket uint64) (*Segment, error) {
	a, err := decodeAddress(encoded)
	if err != nil {
		return nil, err
	}
	if ticket == 0 {
		return nil, errNoSegment
	}
	if t.config.Cluster != nil {
		return t.config.Cluster.openSegment(a, ticket)
	}
	reply, err := call(ctx, a, greeting{Token: a.Token, Rank: uint32(t.config.Rank), Ticket: ticket}, nil, 1)
	if err != nil {
		return nil, err
	}
	r, err := mapRegion(reply.fds[0], int(reply.Size))
	if err = errors.Join(err, unix.Close(reply.fds[0])); err != nil {
		return nil, err
	}
	return &Segment{Bytes: r.bytes, Ticket: ticket, region: r}, nil
}

// Close unmaps the segment in this process. The others keep theirs.
func (s *Segment) Close() error {
	if t := s.maker; t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.segments, s.Ticket)
	}
	s.Bytes = nil
	return s.region.close()
}
