package netif

import (
	"errors"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/hello"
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
	// KeyFor, if set, chooses the key in place of Key. The hello is not yet proved.
	KeyFor func(peer hello.Hello) hello.Key
	// Refused, if set, hears of each failed handshake, from any goroutine. A *hello.MismatchError
	// comes from a holder of the key; any other error, from a stranger or a lost race.
	Refused func(from net.Addr, err error)
}

// Conn is a connection whose other side has proved the key.
type Conn struct {
	*net.TCPConn
	Peer     hello.Hello
	Protocol uint16
}

// watch makes the kernel fail conn once the peer's kernel has been silent for the peer timeout.
func (c *Config) watch(conn *net.TCPConn) error {
	timeout := c.Settings.PeerTimeout
	interval := min(max(time.Second, (timeout/6).Truncate(time.Second)), time.Hour)
	err := conn.SetKeepAliveConfig(net.KeepAliveConfig{
		Enable: true, Idle: interval, Interval: interval, Count: min(max(1, int(timeout/interval)-1), 127),
	})
	if err != nil {
		return err
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	if c.Bulk {
		timeout = 0
	}
	return setUserTimeout(raw, timeout)
}

func setUserTimeout(raw syscall.RawConn, timeout time.Duration) error {
	var setErr error
	err := raw.Control(func(fd uintptr) {
		setErr = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(min(timeout, 24*time.Hour).Milliseconds()))
	})
	if errors.Is(setErr, unix.ENOPROTOOPT) { // emulators lack it, and keepalive still works
		return err
	}
	return errors.Join(err, setErr)
}

// Unanswered reports whether the peer's kernel has ignored the socket's packets for timeout.
// The kernel of a stopped process still answers, even with a full buffer.
func Unanswered(fd int, timeout time.Duration) bool {
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	return err == nil && (info.Retransmits > 1 || info.Probes > 1) &&
		time.Duration(info.Last_ack_recv)*time.Millisecond >= timeout
}
