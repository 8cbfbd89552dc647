// Package socket makes TCP and abstract Unix sockets at less cost than package net.
//
// A rank may live for only milliseconds, and package net would take a good part
// of them: it probes the kernel with spare sockets, reads /proc, and announces each
// system call to the scheduler, whose monitor thread then wakes up to 60 times. No
// call here blocks in the kernel, so none is announced; waits are in Go's poller.
//
// It is for ranks and for the code that they share with their server. Commands and most of the
// launcher's local connections use package net. The package resolves no names.
package socket

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// handle is a descriptor in Go's poller.
type handle struct {
	file   *os.File
	raw    syscall.RawConn
	closed atomic.Bool
}

// open takes over a non-blocking descriptor.
func (h *handle) open(fd int) {
	h.file = os.NewFile(uintptr(fd), "socket")
	h.raw, _ = h.file.SyscallConn() // fails only for a nil file
}

// Close ends the calls that wait, with net.ErrClosed.
func (h *handle) Close() error {
	if h.closed.Swap(true) {
		return net.ErrClosed
	}
	return h.file.Close()
}

// Control calls f with the descriptor, which stays open meanwhile.
func (h *handle) Control(f func(fd int) error) (err error) {
	if waitErr := h.raw.Control(func(fd uintptr) { err = f(int(fd)) }); waitErr != nil {
		return net.ErrClosed
	}
	return err
}

// retry repeats call, and waits in between, until it stops giving EAGAIN.
func (h *handle) retry(name string, wait func(func(uintptr) bool) error, call func(fd int) (int, unix.Errno)) (int, error) {
	var result struct {
		n     int
		errno unix.Errno
	}
	err := wait(func(fd uintptr) bool {
		for result.errno = unix.EINTR; result.errno == unix.EINTR; {
			result.n, result.errno = call(int(fd))
		}
		return result.errno != unix.EAGAIN
	})
	switch {
	case err != nil && h.closed.Load():
		return 0, net.ErrClosed
	case err != nil:
		return 0, err
	}
	return result.n, failure(name, result.errno)
}

// Conn is a connected socket, and a net.Conn.
type Conn struct {
	handle
	deadlines
	peer netip.AddrPort // of a TCP socket
}

type deadlines interface {
	SetDeadline(t time.Time) error
	SetReadDeadline(t time.Time) error
	SetWriteDeadline(t time.Time) error
}

func newConn(fd int, peer netip.AddrPort) *Conn {
	c := &Conn{peer: peer}
	c.open(fd)
	c.deadlines = c.file
	return c
}

// FileConn returns a connection on a copy of a Unix socket's descriptor.
func FileConn(f syscall.Conn) (*Conn, error) {
	fd, err := copyOf(f)
	if err != nil {
		return nil, err
	}
	return newConn(fd, netip.AddrPort{}), nil
}

func copyOf(f syscall.Conn) (fd int, err error) {
	raw, err := f.SyscallConn()
	if err != nil {
		return -1, err
	}
	var dupErr error
	err = raw.Control(func(old uintptr) { fd, dupErr = duplicate(int(old)) })
	if err != nil || dupErr != nil {
		return -1, errors.Join(err, dupErr)
	}
	_ = unix.SetNonblock(fd, true) // cannot fail on an open descriptor
	return fd, nil
}

// Detach returns a copy of the descriptor that Go's poller does not watch.
func (c *Conn) Detach() (copied int, err error) {
	err = c.Control(func(fd int) (err error) {
		copied, err = duplicate(fd)
		return err
	})
	return copied, err
}

func (c *Conn) Read(b []byte) (int, error) {
	if len(b) == 0 {
		return 0, nil
	}
	n, err := c.retry("read", c.raw.Read, func(fd int) (int, unix.Errno) { return Receive(fd, b) })
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (c *Conn) Write(b []byte) (written int, err error) {
	// One call to the poller keeps the bytes of concurrent writers apart.
	_, err = c.retry("write", c.raw.Write, func(fd int) (int, unix.Errno) {
		for written < len(b) {
			n, errno := Send(fd, b[written:])
			written += n
			if errno != 0 {
				return 0, errno
			}
		}
		return 0, 0
	})
	return written, err
}

// CloseWrite lets the other end read the end of the stream.
func (c *Conn) CloseWrite() error {
	return c.Control(func(fd int) error { return os.NewSyscallError("shutdown", unix.Shutdown(fd, unix.SHUT_WR)) })
}

// PeerAddress returns the other end of a TCP connection.
func (c *Conn) PeerAddress() netip.AddrPort { return c.peer }

// RemoteAddr implements net.Conn.
func (c *Conn) RemoteAddr() net.Addr { return netAddr(c.peer) }

// LocalAddr implements net.Conn.
func (c *Conn) LocalAddr() net.Addr { return netAddr(c.OwnAddress()) }

// OwnAddress returns this end of a TCP socket.
func (h *handle) OwnAddress() (own netip.AddrPort) {
	_ = h.Control(func(fd int) error { // a closed socket has no address
		var name address
		name.ofSocket(fd)
		own = name.ip()
		return nil
	})
	return own
}

func netAddr(tcp netip.AddrPort) net.Addr {
	if tcp.IsValid() {
		return net.TCPAddrFromAddrPort(tcp)
	}
	return &net.UnixAddr{Net: "unix"}
}
