package pmixsrv

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/gompi-hpc/gompi/internal/hello"
	"github.com/gompi-hpc/gompi/internal/netif"
)

// network is how a server reaches the head and the other servers.
// Every connection that it gives has proved the key.
type network interface {
	dialHead(ctx context.Context, cfg netif.Config, addrs []string) (net.Conn, error)
	dial(ctx context.Context, cfg netif.Config, endpoint string, want hello.Identity) (net.Conn, error)
	listen(cfg netif.Config) (l acceptor, endpoint string, err error)
}

type acceptor interface {
	accept() (net.Conn, hello.Hello, error)
	Close() error
}

func joinKey(token []byte) hello.Key { return hello.DeriveKey(token, "join") }

type tcpNetwork struct{}

func (tcpNetwork) dialHead(ctx context.Context, cfg netif.Config, addrs []string) (net.Conn, error) {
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
	return dialTCP(ctx, cfg, endpoint, hello.Identity{Role: hello.Head, Job: cfg.Self.Job})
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

func (tcpNetwork) dial(ctx context.Context, cfg netif.Config, text string, want hello.Identity) (net.Conn, error) {
	endpoint, err := netif.ParseEndpoint(text)
	if err != nil {
		return nil, err
	}
	return dialTCP(ctx, cfg, endpoint, want)
}

func dialTCP(ctx context.Context, cfg netif.Config, endpoint netif.Endpoint, want hello.Identity) (net.Conn, error) {
	conn, err := netif.Dial(ctx, cfg, endpoint, want)
	if err != nil {
		return nil, err
	}
	return conn.Conn, nil
}

func (tcpNetwork) listen(cfg netif.Config) (acceptor, string, error) {
	l, err := netif.Listen(cfg)
	if err != nil {
		return nil, "", err
	}
	return tcpAcceptor{l}, l.Endpoint().String(), nil
}

type tcpAcceptor struct{ *netif.Listener }

func (a tcpAcceptor) accept() (net.Conn, hello.Hello, error) {
	conn, err := a.Accept()
	if err != nil {
		return nil, hello.Hello{}, err
	}
	return conn.Conn, conn.Peer, nil
}

// acceptAll serves each connection on its own goroutine until l is closed.
func acceptAll(l acceptor, serve func(net.Conn, hello.Hello), starved func(error)) {
	for {
		conn, peer, err := l.accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			starved(err)
		default:
			go serve(conn, peer)
		}
	}
}
