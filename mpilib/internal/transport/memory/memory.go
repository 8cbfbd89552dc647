// Package memory moves frames between ranks that are goroutines of one process,
// on whichever pretend nodes. It is the portable build's only transport.
//
// Opening it enters the rank in a directory under a random address. A link is a pointer
// to the peer, and a frame is a copy into the peer's inbox. Closing it puts a last
// entry in the inbox of each peer, which reports the loss.
//
// The package makes no system call, and reaches no other process. It is made to be
// simple: on Linux, shm and tcp serve such ranks faster, and as they serve a real job.
package memory

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"syscall"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/sparse"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

const name = "memory"

// Driver opens this transport. It is not registered, since GOMPI_TRANSPORT has no say in its use.
var Driver = transport.Driver{Name: name, Reach: transport.OwnJob, Open: open}

// The optional abilities that it has.
var (
	_ transport.Notifier = (*Transport)(nil)
	_ transport.Sharer   = (*Transport)(nil)
	_ transport.Witness  = (*Transport)(nil)
)

// Transport is one rank's end of its links. A peer's index is its rank.
type Transport struct {
	engine  transport.Engine
	self    procid.ID
	address string

	links     sparse.Table[Transport] // by rank
	delivered batch                   // the latest, whose memory the inbox gets back
	inbox     inbox
	segments  segments
}

// directory maps the address of each open transport, of any job, to its *Transport.
var directory sync.Map

var (
	errEnded   = fmt.Errorf("the rank has ended: %w", syscall.ECONNREFUSED)
	errStopped = errors.New("the rank takes no more links")
)

func find(address []byte) (*Transport, error) {
	found, _ := directory.Load(string(address))
	t, isOpen := found.(*Transport)
	if !isOpen {
		return nil, errEnded
	}
	return t, nil
}

func open(engine transport.Engine, config transport.Config) (transport.Transport, error) {
	t := &Transport{engine: engine, self: config.Self, address: rand.Text()}
	t.delivered, t.inbox.batch = newBatch(), newBatch()
	t.inbox.ready = make(chan struct{}, 1)
	directory.Store(t.address, t)
	return t, nil
}

// Name implements transport.Transport.
func (*Transport) Name() string { return name }

// Address implements transport.Transport.
func (t *Transport) Address() []byte { return []byte(t.address) }

// Limits implements transport.Transport. A send waits for its receive at the same length as over shm.
func (*Transport) Limits() transport.Limits {
	return transport.Limits{Eager: 32 << 10, Chunk: 32 << 10}
}

// Dial implements transport.Transport.
func (t *Transport) Dial(_ context.Context, _ procid.ID, address []byte) error {
	peer, err := find(address)
	switch {
	case err != nil:
		return err
	case !peer.attach(t):
		return errEnded
	case !t.attach(peer):
		return errStopped
	}
	return nil
}

func (t *Transport) attach(peer *Transport) bool {
	return t.engine.Attach(t, peer.self, func(int) {
		if t.links.Get(peer.self.Rank) != nil {
			return
		}
		t.links.Set(peer.self.Rank, peer)
		if !peer.inbox.addWriter(&t.inbox) {
			t.inbox.putEnd(peer.self.Rank)
		}
	})
}

// Send implements transport.Transport.
func (t *Transport) Send(peer int, h *transport.Header, payload []byte, _ bool) transport.Result {
	if t.links.Get(peer).inbox.put(t.self.Rank, h, payload, &t.inbox) {
		return transport.Taken
	}
	return transport.Refused
}

// Poll implements transport.Transport.
func (t *Transport) Poll() bool {
	if !t.inbox.hasNews.Load() {
		return false
	}
	t.delivered = t.inbox.take(t.delivered)
	payloads := t.delivered.payloads
	for i := range t.delivered.entries {
		e := &t.delivered.entries[i]
		if e.ended {
			t.engine.Lost(e.from, transport.ErrEnded)
			continue
		}
		length := e.header.Length
		t.engine.Deliver(e.from, &e.header, payloads[:length])
		payloads = payloads[length:]
	}
	return len(t.delivered.entries) > 0
}

// Arm implements transport.Transport.
func (t *Transport) Arm() bool { return t.inbox.arm() }

// Disarm implements transport.Transport.
func (t *Transport) Disarm() { t.inbox.armed.Store(false) }

// Descriptor implements transport.Transport.
func (*Transport) Descriptor() int { return -1 }

// Ready implements transport.Notifier.
func (t *Transport) Ready() <-chan struct{} { return t.inbox.ready }

// Wake implements transport.Sharer.
func (t *Transport) Wake(peer int) { t.links.Get(peer).inbox.wake() }

// HasEnded implements transport.Witness.
func (t *Transport) HasEnded(address []byte) bool {
	_, err := find(address)
	return err != nil && len(address) == len(t.address)
}

// Close implements transport.Transport.
func (t *Transport) Close() error {
	directory.Delete(t.address)
	for _, writer := range t.inbox.close() {
		writer.putEnd(t.self.Rank)
	}
	return nil
}
