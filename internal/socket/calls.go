package socket

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	newFlags  = unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC
	sendFlags = unix.MSG_DONTWAIT | unix.MSG_NOSIGNAL
)

func result(n, _ uintptr, errno unix.Errno) (int, unix.Errno) {
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

func failure(call string, errno unix.Errno) error {
	if errno == 0 {
		return nil
	}
	return os.NewSyscallError(call, errno)
}

func newSocket(at *address, kind int) (int, error) {
	fd, errno := result(unix.RawSyscall(unix.SYS_SOCKET, uintptr(at.family()), uintptr(kind|newFlags), 0))
	return fd, failure("socket", errno)
}

func duplicate(fd int) (int, error) {
	copied, errno := result(unix.RawSyscall(unix.SYS_FCNTL, uintptr(fd), unix.F_DUPFD_CLOEXEC, 0))
	return copied, failure("dup", errno)
}

// Close closes a bare descriptor that holds nothing to write back.
func Close(fd int) { _, _, _ = unix.RawSyscall(unix.SYS_CLOSE, uintptr(fd), 0, 0) }

// SetOption sets a socket's integer option.
func SetOption(fd, level, option, value int) error {
	v := int32(value)
	_, _, errno := unix.RawSyscall6(unix.SYS_SETSOCKOPT, uintptr(fd), uintptr(level), uintptr(option), uintptr(unsafe.Pointer(&v)), unsafe.Sizeof(v), 0)
	return failure("setsockopt", errno)
}

// Send writes what the kernel will take of b, which must not be empty.
func Send(fd int, b []byte) (int, unix.Errno) {
	showOrdering()
	return result(unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)), sendFlags, 0, 0))
}

// SendMessage is Send for a gathered write.
func SendMessage(fd int, m *unix.Msghdr) (int, unix.Errno) {
	showOrdering()
	return result(unix.RawSyscall(unix.SYS_SENDMSG, uintptr(fd), uintptr(unsafe.Pointer(m)), sendFlags))
}

// Receive reads what has arrived into b, which must not be empty.
func Receive(fd int, b []byte) (int, unix.Errno) {
	n, errno := result(unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)), unix.MSG_DONTWAIT, 0, 0))
	if errno == 0 {
		showOrdering()
	}
	return n, errno
}

func receiveMessage(fd int, m *unix.Msghdr) (int, unix.Errno) {
	defer showOrdering()
	return result(unix.RawSyscall(unix.SYS_RECVMSG, uintptr(fd), uintptr(unsafe.Pointer(m)), unix.MSG_DONTWAIT|unix.MSG_CMSG_CLOEXEC))
}

// ReadyEvents fills events from an epoll set without waiting, and returns their number.
func ReadyEvents(epoll int, events []unix.EpollEvent) int {
	n, _ := result(unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0))
	return n
}
