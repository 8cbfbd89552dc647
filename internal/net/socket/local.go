package socket

import (
	"cmp"
	"errors"
	"io"
	"net"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/goruntime"
)

// Kind says whether a Unix socket keeps the bounds of its messages.
type Kind int

// The kinds of Unix socket.
const (
	Stream  Kind = unix.SOCK_STREAM
	Packets Kind = unix.SOCK_SEQPACKET
)

// ListenLocal listens on a name in the abstract namespace, where any user can
// connect or listen: both sides should check Peer.
func ListenLocal(name string, kind Kind) (*Listener, error) {
	fd, at, err := localSocket(name, kind)
	if err != nil {
		return nil, err
	}
	return listen(fd, at)
}

// DialLocal connects to an abstract name. It gives EAGAIN if the backlog is full.
func DialLocal(name string, kind Kind) (*Conn, error) {
	fd, at, err := localSocket(name, kind)
	if err != nil {
		return nil, err
	}
	if errno := at.connect(fd); errno != 0 {
		Close(fd)
		return nil, failure("connect", errno)
	}
	return newConn(fd, netip.AddrPort{}), nil
}

func localSocket(name string, kind Kind) (fd int, at *address, err error) {
	at, err = abstractAddress(name)
	if err == nil {
		fd, err = newSocket(at, int(kind))
	}
	return fd, at, err
}

// Peer returns the ids of the process at the other end of a Unix socket, as this
// process's namespaces number them.
func (c *Conn) Peer() (ids unix.Ucred, err error) {
	err = c.Control(func(fd int) error {
		return failure("getsockopt", goruntime.PeerCredentials(fd, &ids))
	})
	return ids, err
}

// PeerOf is Conn.Peer for a connection of package net.
func PeerOf(conn *net.UnixConn) (ids unix.Ucred, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return ids, err
	}
	var errno unix.Errno
	err = raw.Control(func(fd uintptr) { errno = goruntime.PeerCredentials(int(fd), &ids) })
	return ids, cmp.Or(err, failure("getsockopt", errno))
}

// IdentifySenders makes the kernel record who writes each later byte, for ReadWithSender.
func (c *Conn) IdentifySenders() error {
	return c.Control(func(fd int) error { return SetOption(fd, unix.SOL_SOCKET, unix.SO_PASSCRED, 1) })
}

// ReadWithSender is Read for a stream that several processes write to. The bytes are those
// of one process, whose id is 0 if it is not known. b must not be empty.
func (c *Conn) ReadWithSender(b []byte) (n, pid int, err error) {
	control := make([]byte, unix.CmsgSpace(unix.SizeofUcred)) // with no room for descriptors
	m := newMessage(b, control)
	n, err = c.retry("recvmsg", c.raw.Read, func(fd int) (int, unix.Errno) { return receiveMessage(fd, m) })
	if err != nil {
		return 0, 0, err
	}
	if n == 0 {
		return 0, 0, io.EOF
	}
	controls, _ := unix.ParseSocketControlMessage(control[:m.Controllen])
	for i := range controls {
		if ids, err := unix.ParseUnixCredentials(&controls[i]); err == nil {
			pid = int(ids.Pid)
		}
	}
	return n, pid, nil
}

// WritePacket sends a packet, which must not be empty, with copies of fds.
func (c *Conn) WritePacket(packet []byte, fds []int) error {
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	m := newMessage(packet, rights)
	_, err := c.retry("sendmsg", c.raw.Write, func(fd int) (int, unix.Errno) { return SendMessage(fd, m) })
	return err
}

// AwaitPacket returns once ReadPacket would not wait.
func (c *Conn) AwaitPacket() error {
	m := newMessage(make([]byte, 1), nil)
	_, err := c.retry("recvmsg", c.raw.Read, func(fd int) (int, unix.Errno) { return peekMessage(fd, m) })
	return err
}

// ReadPacket receives a packet and up to maxFDs descriptors, which the caller then owns.
func (c *Conn) ReadPacket(packet []byte, maxFDs int) (n int, fds []int, err error) {
	n, fds, err = c.readPacket(packet, maxFDs)
	if errors.Is(err, io.EOF) {
		// If the peer writes and closes during a read that does not block, Linux can report
		// the end ahead of that packet. By the next read nothing more can arrive.
		return c.readPacket(packet, maxFDs)
	}
	return n, fds, err
}

func (c *Conn) readPacket(packet []byte, maxFDs int) (n int, fds []int, err error) {
	rights := make([]byte, unix.CmsgSpace(4*maxFDs))
	m := newMessage(packet, rights)
	n, err = c.retry("recvmsg", c.raw.Read, func(fd int) (int, unix.Errno) { return receiveMessage(fd, m) })
	if err != nil {
		return 0, nil, err
	}
	controls, err := unix.ParseSocketControlMessage(rights[:m.Controllen])
	for i := range controls {
		if some, err := unix.ParseUnixRights(&controls[i]); err == nil {
			fds = append(fds, some...)
		}
	}
	switch {
	case err != nil:
	case m.Flags&unix.MSG_CTRUNC != 0:
		err = failure("receive descriptors", unix.EMFILE)
	case n == 0:
		err = io.EOF
	default:
		return n, fds, nil
	}
	for _, fd := range fds {
		Close(fd)
	}
	return 0, nil, err
}

func newMessage(packet, rights []byte) *unix.Msghdr {
	m := &unix.Msghdr{Iov: &unix.Iovec{Base: unsafe.SliceData(packet)}, Control: unsafe.SliceData(rights)}
	m.Iov.SetLen(len(packet))
	m.SetIovlen(1)
	m.SetControllen(len(rights))
	return m
}
