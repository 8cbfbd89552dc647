package probe

import (
	"encoding/binary"
	"errors"
	"fmt"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxSockets bounds the connections of a host, and the descriptors of a process, that a Meter looks at.
const maxSockets = 1 << 17

// From linux/inet_diag.h: the sizes of inet_diag_req_v2 and inet_diag_msg, and what is used of them.
const (
	diagRequestSize = 56
	diagReplySize   = 72
	diagReplyInode  = 68
	diagInfo        = 2 // INET_DIAG_INFO, a tcp_info
	diagStates      = 1<<unix.BPF_TCP_ESTABLISHED | 1<<unix.BPF_TCP_CLOSE_WAIT | 1<<unix.BPF_TCP_FIN_WAIT1 | 1<<unix.BPF_TCP_FIN_WAIT2
)

var errMalformedDiag = errors.New("sock_diag's answer is malformed")

// socketCounts returns how many bytes each TCP connection has carried, by inode.
// What was sent but never acknowledged is left out, or a dead peer would look alive.
func socketCounts() (map[uint32]uint64, error) {
	counts := map[uint32]uint64{}
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		err := dumpSockets(family, counts)
		if err != nil && !errors.Is(err, unix.ENOENT) { // a kernel may lack IPv6
			return nil, fmt.Errorf("sock_diag: %w", err)
		}
	}
	return counts, nil
}

func dumpSockets(family byte, counts map[uint32]uint64) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return err
	}
	defer unix.Close(fd)

	request := make([]byte, unix.SizeofNlMsghdr+diagRequestSize)
	binary.NativeEndian.PutUint32(request, uint32(len(request)))
	binary.NativeEndian.PutUint16(request[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(request[6:], unix.NLM_F_REQUEST|unix.NLM_F_DUMP)
	body := request[unix.SizeofNlMsghdr:]
	body[0], body[1], body[2] = family, unix.IPPROTO_TCP, 1<<(diagInfo-1)
	binary.NativeEndian.PutUint32(body[4:], diagStates)
	if err := unix.Sendto(fd, request, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return err
	}

	// The kernel has queued each part by the time the previous call returns.
	part := make([]byte, 32<<10)
	for len(counts) < maxSockets {
		n, _, err := unix.Recvfrom(fd, part, unix.MSG_DONTWAIT)
		if err != nil {
			return err
		}
		last, err := parseSockets(part[:n], counts)
		if last || err != nil {
			return err
		}
	}
	return fmt.Errorf("more than %d connections", maxSockets)
}

func parseSockets(part []byte, counts map[uint32]uint64) (last bool, err error) {
	if len(part)%unix.NLMSG_ALIGNTO != 0 {
		return false, errMalformedDiag
	}
	messages, err := syscall.ParseNetlinkMessage(part)
	if err != nil {
		return false, errMalformedDiag
	}
	for _, m := range messages {
		switch {
		case m.Header.Type == unix.NLMSG_DONE:
			return true, nil
		case m.Header.Type == unix.NLMSG_ERROR && len(m.Data) >= 4:
			return false, unix.Errno(-int32(binary.NativeEndian.Uint32(m.Data)))
		case len(m.Data) < diagReplySize:
			return false, errMalformedDiag
		}
		inode := binary.NativeEndian.Uint32(m.Data[diagReplyInode:])
		counts[inode] = bytesCarried(m.Data[diagReplySize:])
	}
	return false, nil
}

func bytesCarried(attributes []byte) uint64 {
	const (
		acked    = unsafe.Offsetof(unix.TCPInfo{}.Bytes_acked)
		received = unsafe.Offsetof(unix.TCPInfo{}.Bytes_received)
	)
	for len(attributes) >= unix.SizeofNlAttr {
		size := int(binary.NativeEndian.Uint16(attributes))
		if size < unix.SizeofNlAttr || size > len(attributes) {
			break
		}
		value := attributes[unix.SizeofNlAttr:size]
		if binary.NativeEndian.Uint16(attributes[2:]) == diagInfo && len(value) >= int(received)+8 {
			return binary.NativeEndian.Uint64(value[acked:]) + binary.NativeEndian.Uint64(value[received:])
		}
		padded := (size + unix.NLA_ALIGNTO - 1) &^ (unix.NLA_ALIGNTO - 1)
		attributes = attributes[min(padded, len(attributes)):]
	}
	return 0
}
