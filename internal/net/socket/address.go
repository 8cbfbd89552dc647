package socket

import (
	"encoding/binary"
	"fmt"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/goruntime"
)

// address is a socket's address as the kernel takes and gives it.
type address struct {
	bytes [unix.SizeofSockaddrAny]byte
	size  uint32
}

// Where the fields lie in sockaddr_in, sockaddr_in6 and sockaddr_un.
const (
	atPort = 2
	atIPv4 = 4
	atIPv6 = 8
	atName = 3 // after the NUL that makes it abstract
)

func newAddress(family uint16, size int) *address {
	a := &address{size: uint32(size)}
	binary.NativeEndian.PutUint16(a.bytes[:], family)
	return a
}

func ipAddress(to netip.AddrPort) *address {
	ip := to.Addr().Unmap()
	a, atIP := newAddress(unix.AF_INET, unix.SizeofSockaddrInet4), atIPv4
	if ip.Is6() {
		a, atIP = newAddress(unix.AF_INET6, unix.SizeofSockaddrInet6), atIPv6
	}
	binary.BigEndian.PutUint16(a.bytes[atPort:], to.Port())
	copy(a.bytes[atIP:], ip.AsSlice())
	return a
}

func abstractAddress(name string) (*address, error) {
	if limit := unix.SizeofSockaddrUnix - atName; len(name) > limit {
		return nil, fmt.Errorf("a socket's name has at most %d bytes, not %d", limit, len(name))
	}
	a := newAddress(unix.AF_UNIX, atName+len(name))
	copy(a.bytes[atName:], name)
	return a, nil
}

func (a *address) family() int { return int(binary.NativeEndian.Uint16(a.bytes[:])) }

// ip returns the zero value for a Unix socket.
func (a *address) ip() netip.AddrPort {
	port := binary.BigEndian.Uint16(a.bytes[atPort:])
	switch a.family() {
	case unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(a.bytes[atIPv4:])), port)
	case unix.AF_INET6:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(a.bytes[atIPv6:])).Unmap(), port)
	}
	return netip.AddrPort{}
}

func (a *address) bind(fd int) unix.Errno { return goruntime.Bind(fd, a.bytes[:a.size]) }

func (a *address) connect(fd int) unix.Errno { return goruntime.Connect(fd, a.bytes[:a.size]) }

func (a *address) ofSocket(fd int) {
	a.size = uint32(len(a.bytes))
	_ = goruntime.SocketName(fd, &a.bytes[0], &a.size)
}

func (a *address) accept(listener int) (int, unix.Errno) {
	a.size = uint32(len(a.bytes))
	return goruntime.Accept(listener, &a.bytes[0], &a.size, newFlags)
}
