// Package sockowner asks the kernel who holds the other end of a rank's connection, since
// the user that a client states proves nothing. It reads none of the connection's bytes.
package sockowner

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/net/socket"
)

// Offsets in the kernel's struct inet_diag_req_v2 and struct inet_diag_msg.
const (
	diagRequestSize = 56
	diagRequestID   = 8
	diagReplyState  = 1
	diagReplyUID    = 64
	diagReplyInode  = 68
	diagReplySize   = 72
	tcpEstablished  = 1
)

// Owner is what the kernel says of the client's end of a connection.
type Owner struct {
	UID   uint32
	PID   int    // of a Unix socket
	Inode uint32 // of a TCP socket
}

// OfLocal asks about a Unix socket.
func OfLocal(conn *socket.Conn) (Owner, error) {
	peer, err := conn.Peer()
	return Owner{UID: peer.Uid, PID: int(peer.Pid)}, err
}

// OfTCP asks about a loopback connection.
func OfTCP(conn *socket.Conn) (Owner, error) {
	return socketOwner(conn.PeerAddress(), conn.OwnAddress())
}

func socketOwner(client, server netip.AddrPort) (owner Owner, err error) {
	owner, err = diagOwner(client, server)
	if err == nil || errors.Is(err, ErrNotConnected) {
		return owner, err
	}
	// A kernel without tcp_diag finds no socket at all, not even the listener.
	if _, err := diagOwner(server, netip.AddrPortFrom(netip.IPv4Unspecified(), 0)); errors.Is(err, ErrNotConnected) {
		return Owner{}, err
	}
	table, err := os.ReadFile("/proc/net/tcp")
	if err != nil {
		return Owner{}, err
	}
	return tableOwner(string(table), client, server)
}

// tableOwner is slower than diagOwner by the number of sockets on the host.
func tableOwner(table string, client, server netip.AddrPort) (owner Owner, err error) {
	const local, remote, state, user, inode = 1, 2, 3, 7, 9
	text := func(a netip.AddrPort) string {
		return fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(a.Addr().Unmap().AsSlice()), a.Port())
	}
	from, to := text(client), text(server)
	for line := range strings.Lines(table) {
		if f := strings.Fields(line); len(f) > inode && f[local] == from && f[remote] == to && f[state] == "01" && f[inode] != "0" {
			uid, uidErr := strconv.ParseUint(f[user], 10, 32)
			number, inodeErr := strconv.ParseUint(f[inode], 10, 32)
			return Owner{UID: uint32(uid), Inode: uint32(number)}, errors.Join(uidErr, inodeErr)
		}
	}
	return Owner{}, ErrNotConnected
}

func diagOwner(client, server netip.AddrPort) (owner Owner, err error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return Owner{}, err
	}
	defer unix.Close(fd)

	request := make([]byte, unix.SizeofNlMsghdr+diagRequestSize)
	binary.NativeEndian.PutUint32(request, uint32(len(request)))
	binary.NativeEndian.PutUint16(request[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(request[6:], unix.NLM_F_REQUEST)
	body := request[unix.SizeofNlMsghdr:]
	body[0], body[1] = unix.AF_INET, unix.IPPROTO_TCP
	id := body[diagRequestID:]
	binary.BigEndian.PutUint16(id, client.Port())
	binary.BigEndian.PutUint16(id[2:], server.Port())
	copy(id[4:], client.Addr().Unmap().AsSlice())
	copy(id[20:], server.Addr().Unmap().AsSlice())
	binary.NativeEndian.PutUint64(id[40:], ^uint64(0)) // any cookie
	if err := unix.Sendto(fd, request, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return Owner{}, err
	}

	// The kernel has queued its answer by the time the request returns.
	answer := make([]byte, 1024)
	n, _, err := unix.Recvfrom(fd, answer, unix.MSG_DONTWAIT)
	if err != nil {
		return Owner{}, err
	}
	return parseDiagReply(answer[:n])
}

// ErrNotConnected says that the client has hung up.
var ErrNotConnected = errors.New("its socket is no longer connected")

func parseDiagReply(answer []byte) (owner Owner, err error) {
	messages, err := syscall.ParseNetlinkMessage(answer)
	if err != nil || len(messages) != 1 || len(messages[0].Data) < 4 {
		return Owner{}, fmt.Errorf("the kernel's answer of %d bytes is malformed", len(answer))
	}
	data := messages[0].Data
	switch {
	case messages[0].Header.Type == unix.NLMSG_ERROR:
		return Owner{}, unix.Errno(-int32(binary.NativeEndian.Uint32(data)))
	case len(data) < diagReplySize || data[diagReplyState] != tcpEstablished || binary.NativeEndian.Uint32(data[diagReplyInode:]) == 0:
		return Owner{}, ErrNotConnected // such a socket reads as root's
	default:
		return Owner{UID: binary.NativeEndian.Uint32(data[diagReplyUID:]), Inode: binary.NativeEndian.Uint32(data[diagReplyInode:])}, nil
	}
}
