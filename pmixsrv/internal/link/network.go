package link

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/net/netif"
)

// Network is how a server reaches the head and the other servers.
// Every connection that it gives has proved the key.
type Network interface {
	DialHead(ctx context.Context, cfg netif.Config, addrs []string) (net.Conn, error)
	Dial(ctx context.Context, cfg netif.Config, endpoint string, want procid.ID) (net.Conn, error)
	Listen(cfg netif.Config) (l Acceptor, endpoint string, err error)
}

// Acceptor gives the connections that others make.
type Acceptor interface {
	Accept() (net.Conn, hello.Hello, error)
	Close() error
}

// JoinKey is what a server proves to the head.
func JoinKey(token []byte) hello.Key { return hello.DeriveKey(token, "join") }

// TCP is the real Network.
type TCP struct{}

// DialHead implements [Network].
func (TCP) DialHead(ctx context.Context, cfg netif.Config, addrs []string) (net.Conn, error) {
	var endpoint netif.Endpoint
	var problems []error
	for _, addr := range addrs {
		if err := addCandidates(ctx, &endpoint, addr); err != nil {
			problems = append(problems, err)
		}
	}
	if len(endpoint.Addrs) == 0 && len(problems) > 0 {
		return nil, problems[0]
	}
	return dialTCP(ctx, cfg, endpoint, hello.Head, procid.ID{Job: cfg.Self.Job})
}

// addCandidates takes "host:port", or the text form of an endpoint.
func addCandidates(ctx context.Context, endpoint *netif.Endpoint, addr string) error {
	if whole, err := netif.ParseEndpoint(addr); err == nil {
		*endpoint = whole
		return nil
	}
	host, portText, err := net.SplitHostPort(addr)
	if err != nil {
		return err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return fmt.Errorf("address %s has no valid port", addr)
	}
	found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	endpoint.Port = uint16(port)
	for _, ip := range found {
		endpoint.Addrs = append(endpoint.Addrs, ip.Unmap())
	}
	return err
}

// Dial implements [Network].
func (TCP) Dial(ctx context.Context, cfg netif.Config, text string, want procid.ID) (net.Conn, error) {
	endpoint, err := netif.ParseEndpoint(text)
	if err != nil {
		return nil, err
	}
	return dialTCP(ctx, cfg, endpoint, hello.Server, want)
}

func dialTCP(ctx context.Context, cfg netif.Config, endpoint netif.Endpoint, role hello.Role, want procid.ID) (net.Conn, error) {
	conn, err := netif.Dial(ctx, cfg, endpoint, role, want)
	if err != nil {
		return nil, err
	}
	return conn.Conn, nil
}

// Listen implements [Network].
func (TCP) Listen(cfg netif.Config) (Acceptor, string, error) {
	l, err := netif.Listen(cfg)
	if err != nil {
		return nil, "", err
	}
	return TCPAcceptor{Listener: l}, l.Endpoint().String(), nil
}

// TCPAcceptor is the real Acceptor.
type TCPAcceptor struct{ *netif.Listener }

// Accept implements [Acceptor].
func (a TCPAcceptor) Accept() (net.Conn, hello.Hello, error) {
	conn, err := a.Listener.Accept()
	if err != nil {
		return nil, hello.Hello{}, err
	}
	return conn.Conn, conn.Peer, nil
}

// AcceptAll serves each connection on its own goroutine until l is closed.
func AcceptAll(l Acceptor, serve func(net.Conn, hello.Hello), failed func(error)) {
	for {
		conn, peer, err := l.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			failed(err)
		default:
			go serve(conn, peer)
		}
	}
}
