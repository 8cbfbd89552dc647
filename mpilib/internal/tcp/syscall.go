package tcp

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// None of these calls blocks, so they skip the scheduler's bookkeeping.

const sendFlags = unix.MSG_DONTWAIT | unix.MSG_NOSIGNAL

func count(n uintptr, errno unix.Errno) (int, unix.Errno) {
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

func send(fd int, b []byte) (int, unix.Errno) {
	showOrdering()
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)), sendFlags, 0, 0)
	return count(n, errno)
}

func receive(fd int, b []byte) (int, unix.Errno) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)), unix.MSG_DONTWAIT, 0, 0)
	if errno == 0 {
		showOrdering()
	}
	return count(n, errno)
}

func readyEvents(epoll int, events []unix.EpollEvent) int {
	r, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	n, _ := count(r, errno)
	return n
}

// gather holds the arguments of a gathered write, which would otherwise be allocated.
type gather struct {
	header  transport.Header
	vectors [3]unix.Iovec
	message unix.Msghdr
}

func (g *gather) send(fd int, held, header, payload []byte) (int, unix.Errno) {
	for i, b := range [...][]byte{held, header, payload} {
		g.vectors[i].Base = unsafe.SliceData(b)
		g.vectors[i].SetLen(len(b))
	}
	g.message.Iov = &g.vectors[0]
	g.message.SetIovlen(len(g.vectors))
	showOrdering()
	n, _, errno := unix.RawSyscall(unix.SYS_SENDMSG, uintptr(fd), uintptr(unsafe.Pointer(&g.message)), sendFlags)
	clear(g.vectors[:])
	return count(n, errno)
}
