//go:build linux && !gompi_portable

package pmix

import (
	"context"
	"fmt"
	"net"
	"os"

	"github.com/gompi-hpc/gompi/internal/net/socket"
)

// Dial connects and shakes hands. A refusal is returned as a [Status]. onEvent,
// if not nil, runs on the client's reading goroutine and must not block.
func Dial(ctx context.Context, t Target, onEvent func(Event)) (*Client, error) {
	c := &Client{format: t.Format, onEvent: onEvent, done: make(chan struct{}), nextTag: FirstTag, waiting: map[uint32]chan []byte{}}
	hello := Handshake{
		Security: "native", UID: uint32(os.Geteuid()), GID: uint32(os.Getegid()),
		Proc: t.Proc, Version: t.claimedVersion(), Format: t.Format, Store: "hash",
	}
	if local := dialLocal(t); local != nil {
		c.conn = local
		c.unsent = hello.Append(nil) // gompi's server accepts every handshake, so it can go with the first request
		go c.read(true)
		return c, nil
	}
	var err error
	c.conn, err = socket.DialTCP(ctx, t.Address, nil)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: net.TCPAddrFromAddrPort(t.Address), Err: err}
	}
	err = socket.Interruptibly(ctx, c.conn, func() (err error) {
		_, err = c.conn.Write(hello.Append(nil))
		if err == nil {
			c.peer, err = readAnswer(c.conn)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("handshake: %w", err)
	}
	go c.read(false)
	return c, nil
}

// dialLocal returns nil unless gompi's server answers on its Unix socket. Another user
// may have taken that name first.
func dialLocal(t Target) *socket.Conn {
	if !IsGompis(t.Proc.Namespace) || !t.Address.Addr().IsLoopback() {
		return nil
	}
	conn, err := socket.DialLocal(LocalName(t.Address.Port()), socket.Stream)
	if err != nil {
		return nil
	}
	if server, err := conn.Peer(); err != nil || int(server.Uid) != os.Geteuid() {
		_ = conn.Close()
		return nil
	}
	return conn
}
