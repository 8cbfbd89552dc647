// Package tcp moves frames between ranks over TCP.
//
// Goroutines make the connections (connect.go), and hand each one over as a bare
// non-blocking descriptor. From then on only the engine's calls touch it: Send
// (send.go) and Poll (poll.go, receive.go). A pair of ranks shares one
// connection, so that acknowledgements ride on replies. The frames of a burst share
// a write, which the flusher (flusher.go) makes if no call does so in time.
//
// The package does not reconnect: a broken link is a lost peer, though not proof of its end.
package tcp

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/mpilib/internal/sparse"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

const name = "tcp"

// Driver opens this transport. Of the optional abilities it has [transport.Witness] and [transport.Pacer].
var Driver = transport.Driver{Name: name, Reach: transport.AnyJob, Open: open}

func init() { transport.Register(Driver) }

var _ transport.Pacer = (*Transport)(nil)

// Transport implements [transport.Transport].
type Transport struct {
	engine   transport.Engine
	config   transport.Config
	dialing  netif.Config
	listener *netif.Listener
	epoll    int
	clock    func() time.Duration

	ctx     context.Context // ends at Close
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu    sync.Mutex
	pairs map[procid.ID]*pair
	open  map[*link]struct{} // every link whose descriptor is open

	// The rest is guarded by the engine's lock.
	links   sparse.Table[link] // by peer, until they are lost
	held    []*link            // those with bytes in out
	watched int                // how many are in the epoll set
	armed   bool
	linked  bool // ever, so that watchForSilence runs
	hotLink
	pacing
	polls     uint64
	pollCalls uint64 // reads and epoll waits, which tests count
	inputs    pool[[bufferSize]byte]
	outputs   pool[output]
	flusher   flusher
	events    [64]unix.EpollEvent
	gather    gather
}

// open starts to listen.
func open(engine transport.Engine, config transport.Config) (transport.Transport, error) {
	t := &Transport{engine: engine, config: config, pairs: map[procid.ID]*pair{}, open: map[*link]struct{}{}}
	born := time.Now()
	t.clock = func() time.Duration { return time.Since(born) }
	t.flusher.after = holdTime
	t.interval = longestInterval
	t.polls = 1 // a new link has written in none
	t.dialing = netif.Config{
		Self:     hello.New(hello.Rank, config.Self, config.Host),
		Key:      keyFrom(config.Secret),
		Settings: config.Settings,
		Bulk:     true,
		Loopback: config.Loopback,
	}
	var err error
	t.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("cannot poll TCP connections: %w", netif.ExplainLimit(err))
	}
	t.ctx, t.stop = context.WithCancel(context.Background())
	listening := t.dialing
	listening.Take, listening.NoDescriptors = t.accept, t.cannotAccept
	t.listener, err = netif.Listen(listening)
	if err != nil {
		t.stop()
		return nil, errors.Join(fmt.Errorf("cannot listen for TCP connections: %w", err), unix.Close(t.epoll))
	}
	return t, nil
}

func keyFrom(secret []byte) hello.Key { return hello.DeriveKey(secret, "rank to rank") }

// Name implements [transport.Transport].
func (t *Transport) Name() string { return name }

// Address implements [transport.Transport].
func (t *Transport) Address() []byte { return []byte(t.listener.Endpoint().String()) }

// HasEnded implements [transport.Witness], for a peer in this network namespace.
func (t *Transport) HasEnded(address []byte) bool {
	endpoint, err := netif.ParseEndpoint(string(address))
	return err == nil && endpoint.Vacant()
}

// Limits implements [transport.Transport]. A round trip costs more than copying any eager message.
func (t *Transport) Limits() transport.Limits {
	return transport.Limits{Eager: transport.MaxWhole, Chunk: transport.MaxData}
}

// Descriptor implements [transport.Transport].
func (t *Transport) Descriptor() int { return t.epoll }

// Close implements [transport.Transport].
func (t *Transport) Close() error {
	t.stop()
	err := t.listener.Close()
	t.flushHeld()
	t.flusher.stop()
	t.workers.Wait()
	if t.flusher.started && t.flusher.timer >= 0 {
		socket.Close(t.flusher.timer)
	}
	for l := range t.open {
		t.release(l)
	}
	return errors.Join(err, unix.Close(t.epoll))
}
