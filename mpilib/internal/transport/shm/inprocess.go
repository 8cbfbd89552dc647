package shm

import (
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// inProcess holds the transports whose ranks are goroutines of this process, of
// any job. Their rings are on the heap, where the race detector sees the order that
// a message puts between its sender and its receiver.
var inProcess = directory{members: map[address]*Transport{}}

// directory finds a transport by its address, which is random.
type directory struct {
	mu      sync.RWMutex // held for reading while a member is in use
	members map[address]*Transport
}

func (d *directory) join(t *Transport) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.members[t.address] = t
}

func (d *directory) leave(t *Transport) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.members, t.address)
}

var errNotMember = fmt.Errorf("the rank has ended: %w", unix.ECONNREFUSED)

func (d *directory) link(from *Transport, a address) error {
	d.mu.RLock()
	defer d.mu.RUnlock()
	to := d.members[a]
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
	return t.attach(peer.config.Self.Rank, &region{bytes: peer.own.region.bytes, fd: -1}, doorbell, 0)
}

func (d *directory) openSegment(a address, ticket uint64) (*transport.Segment, error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	maker := d.members[a]
	if maker == nil {
		return nil, errNotMember
	}
	maker.mu.Lock()
	defer maker.mu.Unlock()
	r := maker.segments[ticket]
	if r == nil {
		return nil, errNoSegment
	}
	return &transport.Segment{Bytes: r.bytes, Ticket: ticket}, nil
}
