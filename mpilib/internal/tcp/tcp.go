// Package tcp moves frames between ranks over TCP.
//
// Goroutines make the connections (connect.go), and hand each one over as a bare
// non-blocking descriptor. From then on only the engine's calls touch it: Send
// (send.go) and Poll (poll.go, receive.go). A pair of ranks shares one
// connection, so that acknowledgements ride on replies.
//
// The package does not reconnect: a broken link is a lost peer.
package tcp

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/hello"
	"github.com/gompi-hpc/gompi/internal/netif"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// Config describes the local rank.
type Config struct {
	Self   transport.Identity
	Host   string // this node's name, for messages
	Secret []byte // the step's key
	// SecretOf, if set, gives the key of a job outside the step, and nil for any other.
	SecretOf func(job string) []byte
	Settings settings.Settings
	// Loopback keeps the rank off the network.
	Loopback bool
	// Fail must end the job: this rank cannot accept or poll a connection. It is called without the lock.
	Fail func(err error)
}

// Transport implements [transport.Transport].
type Transport struct {
	host     transport.Host
	config   Config
	dialing  netif.Config
	listener *netif.Listener
	epoll    int

	ctx     context.Context // ends at Close
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu    sync.Mutex
	pairs map[transport.Identity]*pair
	open  map[*link]struct{} // every link whose descriptor is open

	// The rest is guarded by the engine's lock.
	links   []*link // by peer
	held    []*link // those with bytes in out
	watched int     // how many are in the epoll set
	armed   bool
	hotLink
	buffers [][]byte
	events  [64]unix.EpollEvent
	gather  gather
}

// New starts to listen.
func New(host transport.Host, config Config) (*Transport, error) {
	t := &Transport{host: host, config: config, pairs: map[transport.Identity]*pair{}, open: map[*link]struct{}{}}
	t.dialing = netif.Config{
		Self:     hello.New(rankIdentity(config.Self), config.Host),
		Key:      keyFrom(config.Secret),
		Settings: config.Settings,
		Bulk:     true,
		Loopback: config.Loopback,
	}
	var err error
	if t.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, fmt.Errorf("cannot poll TCP connections: %w", netif.ExplainLimit(err))
	}
	t.ctx, t.stop = context.WithCancel(context.Background())
	listening := t.dialing
	listening.Take, listening.Starved = t.accept, t.cannotAccept
	if t.listener, err = netif.Listen(listening); err != nil {
		t.stop()
		return nil, errors.Join(fmt.Errorf("cannot listen for TCP connections: %w", err), unix.Close(t.epoll))
	}
	t.workers.Go(t.watchForSilence)
	return t, nil
}

func keyFrom(secret []byte) hello.Key { return hello.DeriveKey(secret, "rank to rank") }

func rankIdentity(id transport.Identity) hello.Identity {
	return hello.Identity{Role: hello.Rank, Job: id.Job, Index: id.Rank}
}

// Name implements [transport.Transport].
func (t *Transport) Name() string { return "tcp" }

// Address implements [transport.Transport].
func (t *Transport) Address() []byte { return []byte(t.listener.Endpoint().String()) }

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
	t.workers.Wait()
	t.flushHeld()
	for l := range t.open {
		t.release(l)
	}
	return errors.Join(err, unix.Close(t.epoll))
}
