package netif

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/net/socket"
)

const (
	// stagger is the head start of each address over the next.
	stagger = 10 * time.Millisecond
	// maxRedials bounds how often a listener may drop a handshake before the dial fails.
	maxRedials = 8
)

var loopback4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// UnreachableError lists what happened at each address.
type UnreachableError struct {
	Addrs  []netip.AddrPort
	Causes []error
}

func (e *UnreachableError) Error() string {
	if len(e.Addrs) == 0 {
		return "it has no address that other hosts can reach; check its network and GOMPI_INTERFACES"
	}
	parts := make([]string, len(e.Addrs))
	for i, addr := range e.Addrs {
		parts[i] = fmt.Sprintf("%v: %v", addr, e.Causes[i])
	}
	return fmt.Sprintf("no address leads to it (%s); check the firewall, GOMPI_INTERFACES and GOMPI_PORTS", strings.Join(parts, ", "))
}

func (e *UnreachableError) Unwrap() []error { return e.Causes }

// Dial connects to the process want, which has that role, at endpoint. An empty want.Job matches any job.
// It fails with a *hello.MismatchError, an *UnreachableError, a limit or the context's error.
// Once a kernel has answered, Dial waits for its process without limit.
func Dial(ctx context.Context, config Config, endpoint Endpoint, role hello.Role, want procid.ID) (*Conn, error) {
	addrs, err := candidates(endpoint)
	if err != nil {
		return nil, ExplainLimit(err)
	}
	for redials := 0; ; redials++ {
		conn, err := race(ctx, &config, addrs, role, want)
		if !socket.HungUp(err) || redials == maxRedials {
			return conn, ExplainLimit(err)
		}
		time.Sleep(time.Millisecond << redials)
	}
}

// candidates orders the addresses to try: those on one of our own subnets come first.
func candidates(e Endpoint) ([]netip.AddrPort, error) {
	namespacesKnown := e.Namespace != "" && localNamespace() != ""
	if namespacesKnown && e.Namespace == localNamespace() {
		return []netip.AddrPort{netip.AddrPortFrom(loopback4, e.Port)}, nil
	}
	local, err := recentAddresses()
	if err != nil {
		return nil, err
	}
	var near, far []netip.AddrPort
	for _, addr := range e.Addrs {
		switch {
		case namespacesKnown && slices.ContainsFunc(local, func(a address) bool { return a.Prefix.Addr() == addr }):
			// A bridge address that every node has would lead back to this host.
		case slices.ContainsFunc(local, func(a address) bool { return a.Prefix.Contains(addr) }):
			near = append(near, netip.AddrPortFrom(addr, e.Port))
		default:
			far = append(far, netip.AddrPortFrom(addr, e.Port))
		}
	}
	return append(near, far...), nil
}

type attempt struct {
	index    int
	conn     *socket.Conn
	greeting *hello.Greeting
	err      error
}

func race(ctx context.Context, config *Config, addrs []netip.AddrPort, role hello.Role, want procid.ID) (*Conn, error) {
	if len(addrs) == 1 { // the usual case, which needs no goroutine or timer
		conn, greeting, err := greet(ctx, config, addrs[0], role, want)
		if err != nil {
			return nil, cmp.Or(context.Cause(ctx), error(&UnreachableError{addrs, []error{plainCause(err)}}))
		}
		return confirm(ctx, conn, greeting)
	}
	var racers sync.WaitGroup
	defer racers.Wait()
	raceCtx, stop := context.WithCancel(ctx)
	defer stop()

	results := make(chan attempt)
	failure := &UnreachableError{addrs, make([]error, len(addrs))}
	next := time.NewTimer(0)
	defer next.Stop()
	for started, failed := 0, 0; failed < len(addrs); {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-next.C:
			if started < len(addrs) {
				index := started
				racers.Go(func() {
					conn, greeting, err := greet(raceCtx, config, addrs[index], role, want)
					a := attempt{index, conn, greeting, err}
					select {
					case results <- a:
					case <-raceCtx.Done():
						if a.err == nil {
							_ = a.conn.Close()
						}
					}
				})
				started++
				next.Reset(stagger)
			}
		case a := <-results:
			if a.err == nil {
				return confirm(ctx, a.conn, a.greeting)
			}
			failure.Causes[a.index] = plainCause(a.err)
			failed++
			next.Reset(0)
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return nil, failure
}

func greet(ctx context.Context, config *Config, addr netip.AddrPort, role hello.Role, want procid.ID) (*socket.Conn, *hello.Greeting, error) {
	// The kernel times the connect, since a Go deadline would expire in a suspended job.
	conn, err := socket.DialTCP(ctx, addr, func(fd int) error { return setUserTimeout(fd, config.Settings.PeerTimeout) })
	if err != nil {
		return nil, nil, err
	}
	var greeting *hello.Greeting
	err = socket.Interruptibly(ctx, conn, func() (err error) {
		if err := config.setKeepalive(conn); err != nil {
			return err
		}
		greeting, err = hello.Greet(conn, config.Self, config.Key)
		if err != nil {
			return err
		}
		if got := greeting.Peer; got.Role != role || got.Rank != want.Rank || want.Job != "" && got.Job != want.Job {
			return fmt.Errorf("it leads to %v", got)
		}
		return nil
	})
	return conn, greeting, err
}

func confirm(ctx context.Context, conn *socket.Conn, greeting *hello.Greeting) (*Conn, error) {
	c := &Conn{Conn: conn, Peer: greeting.Peer}
	err := socket.Interruptibly(ctx, conn, func() (err error) {
		c.Protocol, err = greeting.Confirm()
		return err
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// plainCause drops the system call's name.
func plainCause(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	return err
}
