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
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// Config describes a rank to its transport.
type Config struct {
	Job        string
	Rank, Size int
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
	fast     []fastReader
	header   transport.Header // a private copy of the one being delivered
	links    []*link          // by rank
	linked   []*link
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

type fastReader struct {
	ring
	rank int
}

// link is this rank's way into one peer's mailbox.
type link struct {
	rank     int
	box      mailbox
	out      ring
	private  bool // out is a fast ring
	traffic  int  // sent through the inbox
	refused  bool
	needed   int // the length of the refused payload
	doorbell int
	pid      int // 0 if its memory cannot be read
	dead     bool
}

// New makes the transport of one rank.
func New(host transport.Host, config Config) (*Transport, error) {
	t := &Transport{host: host, config: config, address: newAddress(), segments: map[uint64]*Segment{}, calls: make(chan struct{}, maxCalls)}
	r, err := t.newRegion(mailboxSize)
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
	return transport.Limits{Eager: maxPayload, Chunk: maxPayload}
}

// Descriptor implements transport.Transport.
func (t *Transport) Descriptor() int { return t.doorbell[0] }

// A peer gets a fast ring, while there are any, once it has sent this many
// bytes, with each frame counted as a kilobyte more.
const fastRingTraffic = 32 << 10

// Send implements transport.Transport. It never takes part of a frame.
func (t *Transport) Send(peer int, h *transport.Header, payload []byte, _ bool) transport.Result {
	l := t.links[peer]
	if l.private && l.out.hasRoom(len(payload)) {
		l.out.put(uint32(t.config.Rank), h, payload)
	} else if l.private || !t.sendShared(l, h, payload) {
		if !l.refused {
			t.refusing = append(t.refusing, l)
		}
		l.refused, l.needed = true, len(payload)
		return transport.Refused
	}
	if l.box.sleep.Load() != awake {
		l.wake()
	}
	return transport.Taken
}

// sendShared writes to the inbox if no other rank is doing so. The reader takes
// no lock, so a writer that is descheduled delays only the other writers.
func (t *Transport) sendShared(l *link, h *transport.Header, payload []byte) bool {
	rank := uint32(t.config.Rank)
	if !l.box.inboxWriter.CompareAndSwap(0, rank+1) {
		return false
	}
	l.out.position = l.box.inboxPosition.Load()
	fits := l.out.hasRoom(len(payload))
	taken := uint32(fastRings)
	if fits {
		l.out.put(rank, h, payload)
		l.traffic = min(l.traffic+len(payload)+1<<10, fastRingTraffic)
		if l.traffic == fastRingTraffic && l.out.hasRoom(0) {
			taken = l.box.ringsTaken.Load()
		}
		if taken < fastRings {
			// The reader learns of the ring in the inbox, which keeps the frames in order.
			l.box.ringsTaken.Store(taken + 1)
			l.out.put(rank|redirect, &transport.Header{Kind: transport.Watch, Tag: int32(taken)}, nil)
		}
		l.box.inboxPosition.Store(l.out.position)
	}
	l.box.inboxWriter.Store(0)
	if taken < fastRings {
		l.out, l.private = l.box.fastRing(int(taken)), true
	}
	return fits
}

// Poll implements transport.Transport.
func (t *Transport) Poll() bool {
	moved := false
	for i := range t.fast {
		if f := &t.fast[i]; f.peek() != nil && t.read(&f.ring, f.rank) {
			moved = true
		}
	}
	if t.inbox.peek() != nil && t.read(&t.inbox, anySender) {
		moved = true
	}
	if len(t.dying) > 0 {
		t.reportDead()
	}
	return moved
}

const anySender = -1

// read delivers the frames at the head of a ring. It stops after a few, since
// those that it delivers before their receive is posted get copied twice.
func (t *Transport) read(r *ring, rank int) bool {
	const batch = 4 << 10
	h, start := &t.header, r.position
	for s := r.peek(); s != nil && r.position-start < batch; s = r.peek() {
		*h = s.header
		sender := int(s.sender &^ redirect)
		if err := t.check(sender, rank); err != nil {
			t.corrupt(s, err)
			break
		}
		length := int(h.Length)
		if s.sender&redirect == 0 {
			t.host.Deliver(sender, h, r.payload(s, length))
		} else if rank == anySender && uint32(h.Tag) < fastRings && len(t.fast) < fastRings {
			t.fast = append(t.fast, fastReader{t.own.fastRing(int(h.Tag)), sender})
		}
		if r.skip(length) && t.own.roomWanted.Load() != 0 {
			t.wakeStarved()
		}
	}
	return r.position != start
}

func (t *Transport) check(sender, rank int) error {
	switch {
	case sender >= t.config.Size || sender == t.config.Rank || rank != anySender && sender != rank:
		return fmt.Errorf("frame from rank %d", sender)
	case t.header.Length > maxPayload:
		return fmt.Errorf("frame of %d bytes, over the limit of %d", t.header.Length, maxPayload)
	}
	return t.header.Check()
}

// corrupt gives up on a ring. Something has scribbled on it, so no frame of any
// peer's can be trusted.
func (t *Transport) corrupt(s *slot, cause error) {
	s.mark.Store(0)
	for _, l := range t.linked {
		t.host.Lost(l.rank, fmt.Errorf("shared memory is corrupt: %w", cause))
	}
}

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
