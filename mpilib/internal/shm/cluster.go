package shm

import (
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// Cluster joins transports whose ranks are goroutines of one process. Their
// rings are on the heap, where the race detector sees the order that a message
// puts between its sender and its receiver. The zero value is ready for use.
type Cluster struct {
	mu      sync.RWMutex // held for reading while a member is in use
	members map[address]*Transport
}

func (c *Cluster) join(t *Transport) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.members == nil {
		c.members = map[address]*Transport{}
	}
	c.members[t.address] = t
}

func (c *Cluster) leave(t *Transport) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.members, t.address)
}

var errNotMember = fmt.Errorf("the rank has ended: %w", unix.ECONNREFUSED)

func (c *Cluster) link(from *Transport, a address) error {
	c.mu.RLock()
	defer c.mu.RUnlock()
	to := c.members[a]
	if to == nil {
		return errNotMember
	}
	if err := to.attachMember(from); err != nil {
		return err
	}
	return from.attachMember(to)
}

func (t *Transport) attachMember(peer *Transport) error {
	doorbell, err := unix.FcntlInt(uintptr(peer.doorbell[1]), unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return os.NewSyscallError("dup", err)
	}
	return t.attach(peer.config.Rank, &region{bytes: peer.own.region.bytes, fd: -1}, doorbell, 0)
}

func (c *Cluster) openSegment(a address, ticket uint64) (*Segment, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	maker := c.members[a]
	if maker == nil {
		return nil, errNotMember
	}
	maker.mu.Lock()
	defer maker.mu.Unlock()
	s := maker.segments[ticket]
	if s == nil {
		return nil, errNoSegment
	}
	return &Segment{Bytes: s.Bytes, Ticket: ticket, region: &region{fd: -1}}, nil
}
