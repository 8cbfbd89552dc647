package socket

import (
	"context"
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"
)

// ListenTCP opens a port, or any if it is 0, on 127.0.0.1 or on every address.
func ListenTCP(loopback bool, port uint16) (*Listener, error) {
	if loopback {
		return listenAt(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port)
	}
	l, err := listenAt(netip.IPv6Unspecified(), port)
	if errors.Is(err, unix.EAFNOSUPPORT) || errors.Is(err, unix.EADDRNOTAVAIL) {
		return listenAt(netip.IPv4Unspecified(), port)
	}
	return l, err
}

func listenAt(ip netip.Addr, port uint16) (*Listener, error) {
	at := ipAddress(netip.AddrPortFrom(ip, port))
	fd, err := newSocket(at, unix.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	// Should either fail, bind or a peer's dial says what that cost.
	_ = SetOption(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
	if ip.Is6() {
		_ = SetOption(fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, 0)
	}
	return listen(fd, at)
}

// PortIsFree reports whether the kernel shows that nothing listens on a port of loopback.
// It binds the port, since a firewall can refuse a connection just as a closed port does.
func PortIsFree(port uint16) bool {
	at := ipAddress(netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port))
	fd, err := newSocket(at, unix.SOCK_STREAM)
	if err != nil {
		return false
	}
	defer Close(fd)
	// With this option only a listener is in the way, and not the connections that it has left.
	return SetOption(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1) == nil && at.bind(fd) == 0
}

// DialTCP connects to an address. prepare, if not nil, first sets the socket's options.
func DialTCP(ctx context.Context, to netip.AddrPort, prepare func(fd int) error) (*Conn, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	at := ipAddress(to)
	fd, err := newSocket(at, unix.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	sendAtOnce(fd)
	if prepare != nil {
		err = prepare(fd)
	}
	if err == nil {
		if errno := at.connect(fd); errno != unix.EINPROGRESS {
			err = failure("connect", errno)
		}
	}
	if err != nil {
		Close(fd)
		return nil, err
	}
	c := newConn(fd, to)
	if err := Interruptibly(ctx, c, func() error { return c.awaitConnect(at) }); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Conn) awaitConnect(at *address) error {
	_, err := c.retry("connect", c.raw.Write, func(fd int) (int, unix.Errno) {
		errno := at.connect(fd) // a second call gives the first one's result
		if errno == unix.EALREADY {
			return 0, unix.EAGAIN
		}
		return 0, errno
	})
	if err == nil && c.OwnAddress() == c.peer {
		// With nobody listening, the kernel may pick that very port and connect it to itself.
		return failure("connect", unix.ECONNREFUSED)
	}
	return err
}

func sendAtOnce(fd int) { _ = SetOption(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1) } // only speed is at stake
