package socket

import (
	"io"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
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
	if errno := at.passTo(unix.SYS_CONNECT, fd); errno != 0 {
		Close(fd)
		return nil, failure("connect", errno)
	}
	return newConn(fd, netip.AddrPort{}), nil
}

func localSocket(name string, kind Kind) (fd int, at *address, err error) {
	if at, err = abstractAddress(name); err == nil {
		fd, err = newSocket(at, int(kind))
	}
	return fd, at, err
}

// Peer returns the ids of the process at the other end of a Unix socket, as this
// process's namespaces number them.
func (c *Conn) Peer() (ids unix.Ucred, err error) {
	err = c.Control(func(fd int) error {
		size := uint32(unix.SizeofUcred)
		_, _, errno := unix.RawSyscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_PEERCRED,
			uintptr(unsafe.Pointer(&ids)), uintptr(unsafe.Pointer(&size)), 0)
		return failure("getsockopt", errno)
	})
	return ids, err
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

// ReadPacket receives a packet and up to maxFDs descriptors, which the caller then owns.
func (c *Conn) ReadPacket(packet []byte, maxFDs int) (n int, fds []int, err error) {
	rights := make([]byte, unix.CmsgSpace(4*maxFDs))
	m := newMessage(packet, rights)
	if n, err = c.retry("recvmsg", c.raw.Read, func(fd int) (int, unix.Errno) { return receiveMessage(fd, m) }); err != nil {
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
