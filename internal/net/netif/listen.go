package netif

import (
	"container/list"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/internal/settings"
)

const (
	// A real peer that is dropped for either limit dials again.
	handshakeTimeout = 10 * time.Second
	maxHandshakes    = 512
	// A handshake younger than this is not dropped to make room, so that a burst of real peers gets through.
	handshakeGrace = 50 * time.Millisecond
)

// Listener accepts connections that prove the key, and limits the descriptors and time that any other can take.
type Listener struct {
	config        Config
	socket        *socket.Listener
	endpoint      Endpoint
	proved        chan *Conn
	noDescriptors chan error
	closed        chan struct{}
	workers       sync.WaitGroup

	mu      sync.Mutex
	pending list.List // of handshake, oldest first
}

type handshake struct {
	conn  *socket.Conn
	began time.Time
}

// Listen opens a port within GOMPI_PORTS.
func Listen(config Config) (*Listener, error) {
	bound, err := Bind(config.Loopback, config.Settings.Ports)
	if err != nil {
		return nil, err
	}
	return Serve(bound, config)
}

// Bind opens a socket for Serve.
func Bind(loopback bool, ports settings.Ports) (*socket.Listener, error) {
	count := int(ports.Last-ports.First) + 1
	offset := rand.IntN(count) // ranks start together, and would all try the same ports
	for i := range count {
		bound, err := socket.ListenTCP(loopback, ports.First+uint16((offset+i)%count))
		if !errors.Is(err, unix.EADDRINUSE) || ports.First == 0 {
			return bound, ExplainLimit(err)
		}
	}
	return nil, fmt.Errorf("every port in GOMPI_PORTS=%d-%d is in use; widen the range", ports.First, ports.Last)
}

// Serve takes over an open TCP listener, and closes it on failure.
func Serve(open net.Listener, config Config) (*Listener, error) {
	bound, err := socket.Adopt(open)
	if err != nil {
		return nil, ExplainLimit(err)
	}
	l := &Listener{
		config: config, socket: bound, endpoint: Endpoint{Port: bound.Port(), Namespace: localNamespace()},
		proved: make(chan *Conn), noDescriptors: make(chan error, 1), closed: make(chan struct{}),
	}
	if config.Loopback {
		l.endpoint.Addrs = []netip.Addr{loopback4}
	} else {
		l.endpoint.Addrs, err = publishedAddresses(config.Settings.Interfaces)
	}
	if err != nil {
		return nil, errors.Join(ExplainLimit(err), bound.Close())
	}
	if config.Take != nil {
		// A dialer speaks first, so there is nothing to wake for until it has. A silent one gets in after a second.
		_ = bound.Control(func(fd int) error { return socket.SetOption(fd, unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT, 1) })
	}
	l.workers.Go(l.acceptAll)
	return l, nil
}

// Endpoint returns what a dialer needs.
func (l *Listener) Endpoint() Endpoint { return l.endpoint }

// Accept returns the next proved connection. It returns net.ErrClosed after Close,
// and another error if the process has had no descriptor for a waiting connection for some seconds.
func (l *Listener) Accept() (*Conn, error) {
	select {
	case conn := <-l.proved:
		return conn, nil
	case err := <-l.noDescriptors:
		return nil, err
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close stops listening and drops unfinished handshakes. Accepted connections stay open.
func (l *Listener) Close() error {
	err := l.socket.Close()
	l.workers.Wait()
	return err
}

func (l *Listener) acceptAll() {
	defer func() {
		close(l.closed)
		for l.dropOldest(1, 0) {
		}
	}()
	limit := handshakeLimit()
	const maxFailures = int(2 * time.Second / handshakeGrace)
	for failures := 0; ; {
		conn, err := l.socket.Next()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err == nil:
			failures = 0
			l.dropOldest(limit, handshakeGrace)
			l.mu.Lock()
			entry := l.pending.PushBack(handshake{conn, time.Now()})
			l.mu.Unlock()
			l.workers.Go(func() { l.answer(conn, entry) })
		default:
			if l.dropOldest(1, handshakeGrace) {
				continue
			}
			failures++
			if failures == maxFailures {
				l.reportNoDescriptors(ExplainLimit(err))
			}
			time.Sleep(handshakeGrace)
		}
	}
}

func (l *Listener) reportNoDescriptors(err error) {
	if l.config.NoDescriptors != nil {
		l.config.NoDescriptors(err)
	} else if len(l.noDescriptors) == 0 {
		l.noDescriptors <- err
	}
}

// handshakeLimit leaves most descriptors to the job.
func handshakeLimit() int {
	return int(max(2, min(OpenFileLimit()/8, maxHandshakes)))
}

// dropOldest ends the oldest handshake, once it is grace old, if atLeast or more are under way.
func (l *Listener) dropOldest(atLeast int, grace time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.pending.Len() >= atLeast {
		oldest := l.pending.Front()
		if time.Since(oldest.Value.(handshake).began) >= grace {
			_ = l.pending.Remove(oldest).(handshake).conn.Close()
			return true
		}
		l.mu.Unlock()
		time.Sleep(time.Millisecond)
		l.mu.Lock()
	}
	return false
}

func (l *Listener) answer(conn *socket.Conn, entry *list.Element) {
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout)) // fails only once closed
	peer, protocol, err := hello.Answer(conn, l.config.Self, l.keyFor, func() error {
		// Leave the list before saying yes, so that an accepted peer is never dropped.
		l.forget(entry)
		if l.config.Take != nil {
			_ = cork(conn, 1) // only speed is at stake
		}
		return errors.Join(conn.SetDeadline(time.Time{}), l.config.setKeepalive(conn))
	})
	if err != nil {
		l.forget(entry)
		_ = conn.Close()
		if l.config.Refused != nil {
			l.config.Refused(conn.RemoteAddr(), err)
		}
		return
	}
	if l.config.Take != nil {
		l.config.Take(&Conn{conn, peer, protocol})
		return
	}
	select {
	case l.proved <- &Conn{conn, peer, protocol}:
	case <-l.closed:
		_ = conn.Close()
	}
}

func (l *Listener) forget(entry *list.Element) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending.Remove(entry)
}

func (l *Listener) keyFor(peer hello.Hello) hello.Key {
	if l.config.KeyFor != nil {
		return l.config.KeyFor(peer)
	}
	return l.config.Key
}
