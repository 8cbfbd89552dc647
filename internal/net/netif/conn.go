package netif

import (
	"errors"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/internal/settings"
)

// Config describes the local side of connections.
type Config struct {
	Self hello.Hello
	Key  hello.Key
	// Settings gives Interfaces, Ports and PeerTimeout.
	Settings settings.Settings

	// Bulk is for connections whose buffers may stay full for long. The kernel would count
	// that against the peer timeout, so it is not asked to: the owner calls Unanswered.
	Bulk bool

	// The rest is for listeners only.

	// Loopback keeps the listener off the network.
	Loopback bool
	// Take, if set, gets each proved connection in place of Accept, on a goroutine that Close waits
	// for. It must call Answer, whose packet also carries the end of the challenge.
	Take func(*Conn)
	// NoDescriptors, set along with Take, gets the errors that Accept would return.
	NoDescriptors func(error)
	// KeyFor, if set, chooses the key in place of Key. The hello is not yet proved.
	KeyFor func(peer hello.Hello) hello.Key
	// Refused, if set, hears of each failed handshake, from any goroutine. A *hello.MismatchError
	// comes from a holder of the key; any other error, from a process without it, or a dialer that has chosen another address.
	Refused func(from net.Addr, err error)
}

// Conn is a connection whose other side has proved the key.
type Conn struct {
	*socket.Conn
	Peer     hello.Hello
	Protocol uint16
}

// Answer writes the first bytes on a connection that Config.Take was given.
func (c *Conn) Answer(b []byte) error {
	_, err := c.Write(b)
	return errors.Join(err, cork(c.Conn, 0))
}

// cork has the kernel hold back short writes, for at most 200 ms, until it is set to 0.
func cork(conn *socket.Conn, on int) error {
	return conn.Control(func(fd int) error { return socket.SetOption(fd, unix.IPPROTO_TCP, unix.TCP_CORK, on) })
}

// setKeepalive makes the kernel fail conn once the peer's kernel has been silent for the peer timeout.
func (c *Config) setKeepalive(conn *socket.Conn) error {
	timeout := c.Settings.PeerTimeout
	interval := min(max(time.Second, timeout/6), time.Hour).Truncate(time.Second)
	probes := min(max(1, int(timeout/interval)-1), 127)
	if c.Bulk {
		timeout = 0
	}
	return conn.Control(func(fd int) error {
		return errors.Join(
			socket.SetOption(fd, unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, int(interval.Seconds())),
			socket.SetOption(fd, unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, int(interval.Seconds())),
			socket.SetOption(fd, unix.IPPROTO_TCP, unix.TCP_KEEPCNT, probes),
			socket.SetOption(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1),
			setUserTimeout(fd, timeout),
		)
	})
}

func setUserTimeout(fd int, timeout time.Duration) error {
	err := socket.SetOption(fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(min(timeout, 24*time.Hour).Milliseconds()))
	if errors.Is(err, unix.ENOPROTOOPT) { // emulators lack it, and keepalive still works
		return nil
	}
	return err
}

// Unanswered reports whether the peer's kernel has ignored the socket's packets for timeout.
// The kernel of a stopped process still answers, even with a full buffer.
func Unanswered(fd int, timeout time.Duration) bool {
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	return err == nil && (info.Retransmits > 1 || info.Probes > 1) &&
		time.Duration(info.Last_ack_recv)*time.Millisecond >= timeout
}
