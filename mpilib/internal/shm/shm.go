// Package shm moves frames between the ranks of one job on one node.
//
// New makes the rank's mailbox, a memfd, and its doorbell, a pipe, and listens
// on an abstract Unix socket. When two ranks first need each other they check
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

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// Config describes a rank to its transport.
type Config struct {
	Job        string
	Rank, Size int
	LocalRanks int // how many share the node
	// Cluster, if set, holds the peers, which are goroutines of this process.
	Cluster *Cluster
	// Trouble hears that peers can no longer link to this rank, and why.
	Trouble func(error)
}

// Transport is one rank's end of shared memory.
type Transport struct {
	host   transport.Host
	config Config

	own      mailbox
	inbox    ring
	sources  []*Source        // by rank
	fast     []*Source        // those with a fast ring
	header   transport.Header // a private copy of the one being delivered
	links    []*link          // by rank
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
	segments map[uint64]*Segment
	tickets  uint64
}

// New makes the transport of one rank.
func New(host transport.Host, config Config) (*Transport, error) {
	t := &Transport{host: host, config: config, address: newAddress(), segments: map[uint64]*Segment{}, calls: make(chan struct{}, maxCalls)}
	r, err := t.newRegion(mailboxSize(inboxSizeFor(config.LocalRanks)))
	if err != nil {
		return nil, err
	}
	t.own = mailboxIn(r)
	t.inbox = t.own.inbox()
	if err := unix.Pipe2(t.doorbell[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil, errors.Join(os.NewSyscallError("pipe", err), r.close())
	}
	if config.Cluster != nil {
		config.Cluster.join(t)
	} else if t.listener, err = listen(t); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

func (t *Transport) newRegion(size int) (*region, error) {
	if t.config.Cluster != nil {
		return heapRegion(size), nil
	}
	return newRegion(size)
}

// Name implements transport.Transport.
func (t *Transport) Name() string { return "shm" }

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
	if t.config.Cluster != nil {
		t.config.Cluster.leave(t)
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
