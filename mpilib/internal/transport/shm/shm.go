// Package shm moves frames between the ranks of one job on one node.
//
// Opening it makes the rank's mailbox, a memfd, and its doorbell, a pipe, and
// listens on an abstract Unix socket. When two ranks first need each other they check
// each other's user, swap both descriptors over that socket, and hang up. From
// then on a frame is a copy into the peer's mailbox, plus a byte in its doorbell
// if it sleeps. Nothing has a name in a file system, so nothing is left behind.
//
// The package does not reach other jobs, or ranks in another network namespace
// or of another word size: Dial fails, and the engine tries the next transport.
package shm

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/ptracer"
	"github.com/gompi-hpc/gompi/mpilib/internal/sparse"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

const name = "shm"

// Driver opens this transport.
var Driver = transport.Driver{Name: name, Reach: transport.OwnNode, Open: open}

func init() { transport.Register(Driver) }

// The optional abilities that it has.
var (
	_ transport.Direct = (*Transport)(nil)
	_ transport.Lessor = (*Transport)(nil)
	_ transport.Puller = (*Transport)(nil)
	_ transport.Prober = (*Transport)(nil)
	_ transport.Sharer = (*Transport)(nil)
)

// Transport is one rank's end of shared memory.
type Transport struct {
	engine transport.Engine
	config transport.Config

	own      mailbox
	inbox    ring
	sources  sparse.Table[source] // by rank
	fast     []*source            // those with a fast ring
	wants    uint64               // how often a peer has wanted one
	header   transport.Header     // a private copy of the one being delivered
	links    sparse.Table[link]   // by rank
	linked   []*link
	lastSent *link   // nil once a frame has come since
	refusing []*link // their last Send found no room
	dying    []*link // to be reported once what they sent has been read
	doorbell [2]int  // the pipe's ends
	guard    uint64  // where Pull reads a guard to
	probes   []unix.PollFd

	address  address
	listener *listener
	calls    chan struct{} // a semaphore

	mu       sync.Mutex // guards segments, which the listener reads
	segments map[uint64]*region
	tickets  uint64
}

func open(engine transport.Engine, config transport.Config) (transport.Transport, error) {
	t := &Transport{engine: engine, config: config, address: newAddress(), segments: map[uint64]*region{}, calls: make(chan struct{}, maxCalls)}
	r, err := t.newRegion(mailboxSize(inboxSizeFor(config.LocalRanks)))
	if err != nil {
		return nil, err
	}
	t.own = mailboxIn(r)
	t.inbox = t.own.inbox()
	if err := unix.Pipe2(t.doorbell[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil, errors.Join(os.NewSyscallError("pipe", err), r.close())
	}
	if config.InProcess {
		inProcess.join(t)
		return t, nil
	}
	ptracer.AllowPeers() // to Pull
	t.listener, err = listen(t)
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

func (t *Transport) newRegion(size int) (*region, error) {
	if t.config.InProcess {
		return heapRegion(size), nil
	}
	return newRegion(size)
}

// Name implements transport.Transport.
func (t *Transport) Name() string { return name }

// Address implements transport.Transport.
func (t *Transport) Address() []byte { return t.address.encode() }

// Limits implements transport.Transport.
func (t *Transport) Limits() transport.Limits {
	return transport.Limits{Eager: maxPayload, Chunk: chunkSize}
}

// Descriptor implements transport.Transport.
func (t *Transport) Descriptor() int { return t.doorbell[0] }

// Close implements transport.Transport.
func (t *Transport) Close() error {
	var err error
	if t.config.InProcess {
		inProcess.leave(t)
	} else if t.listener != nil {
		err = t.listener.close()
	}
	for _, l := range t.linked {
		err = errors.Join(err, t.release(l))
	}
	return errors.Join(err, t.own.region.close(), unix.Close(t.doorbell[0]), unix.Close(t.doorbell[1]))
}

func (t *Transport) release(l *link) error {
	return errors.Join(l.box.region.close(), unix.Close(l.doorbell))
}
