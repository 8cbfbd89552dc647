package pmixsrv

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

// socketOwner asks the kernel which user owns the client's end of a loopback connection.
// The user that a PMIx client states in its handshake proves nothing.
func socketOwner(client, server netip.AddrPort) (uid uint32, err error) {
	if uid, err = diagOwner(client, server); err == nil || errors.Is(err, errNotConnected) {
		return uid, err
	}
	// A kernel without tcp_diag finds no socket at all, not even the listener.
	if _, err := diagOwner(server, netip.AddrPortFrom(netip.IPv4Unspecified(), 0)); errors.Is(err, errNotConnected) {
		return 0, err
	}
	table, err := os.ReadFile("/proc/net/tcp")
	if err != nil {
		return 0, err
	}
	return tableOwner(string(table), client, server)
}

// tableOwner is slower than diagOwner by the number of sockets on the host.
func tableOwner(table string, client, server netip.AddrPort) (uid uint32, err error) {
	const local, remote, state, owner, inode = 1, 2, 3, 7, 9
	text := func(a netip.AddrPort) string {
		return fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(a.Addr().Unmap().AsSlice()), a.Port())
	}
	from, to := text(client), text(server)
	for line := range strings.Lines(table) {
		if f := strings.Fields(line); len(f) > inode && f[local] == from && f[remote] == to && f[state] == "01" && f[inode] != "0" {
			n, err := strconv.ParseUint(f[owner], 10, 32)
			return uint32(n), err
		}
	}
	return 0, errNotConnected
}

func diagOwner(client, server netip.AddrPort) (uid uint32, err error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0, err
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
		return 0, err
	}

	// The kernel has queued its answer by the time the request returns.
	answer := make([]byte, 1024)
	n, _, err := unix.Recvfrom(fd, answer, unix.MSG_DONTWAIT)
	if err != nil {
		return 0, err
	}
	return parseDiagReply(answer[:n])
}

var errNotConnected = errors.New("its socket is no longer connected")

func parseDiagReply(answer []byte) (uid uint32, err error) {
	messages, err := syscall.ParseNetlinkMessage(answer)
	if err != nil || len(messages) != 1 || len(messages[0].Data) < 4 {
		return 0, fmt.Errorf("the kernel's answer of %d bytes is malformed", len(answer))
	}
	switch data := messages[0].Data; {
	case messages[0].Header.Type == unix.NLMSG_ERROR:
		return 0, unix.Errno(-int32(binary.NativeEndian.Uint32(data)))
	case len(data) < diagReplySize || data[diagReplyState] != tcpEstablished || binary.NativeEndian.Uint32(data[diagReplyInode:]) == 0:
		return 0, errNotConnected // such a socket reads as root's
	default:
		return binary.NativeEndian.Uint32(data[diagReplyUID:]), nil
	}
}
