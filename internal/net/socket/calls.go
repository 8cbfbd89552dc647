package socket

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/goruntime"
)

const (
	newFlags  = unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC
	sendFlags = unix.MSG_DONTWAIT | unix.MSG_NOSIGNAL
)

func failure(call string, errno unix.Errno) error {
	if errno == 0 {
		return nil
	}
	return os.NewSyscallError(call, errno)
}

func newSocket(at *address, kind int) (int, error) {
	fd, errno := goruntime.Socket(at.family(), kind|newFlags)
	return fd, failure("socket", errno)
}

func duplicate(fd int) (int, error) {
	copied, errno := goruntime.Duplicate(fd)
	return copied, failure("dup", errno)
}

// Close closes a bare descriptor that holds nothing to write back.
func Close(fd int) { goruntime.Close(fd) }

// SetOption sets a socket's integer option.
func SetOption(fd, level, option, value int) error {
	return failure("setsockopt", goruntime.SetOption(fd, level, option, value))
}

// Send writes what the kernel will take of b, which must not be empty.
func Send(fd int, b []byte) (int, unix.Errno) {
	showOrdering()
	return goruntime.Send(fd, b, sendFlags)
}

// SendMessage is Send for a gathered write.
func SendMessage(fd int, m *unix.Msghdr) (int, unix.Errno) {
	showOrdering()
	return goruntime.SendMessage(fd, m, sendFlags)
}

// Receive reads what has arrived into b, which must not be empty.
func Receive(fd int, b []byte) (int, unix.Errno) {
	n, errno := goruntime.Receive(fd, b, unix.MSG_DONTWAIT)
	if errno == 0 {
		showOrdering()
	}
	return n, errno
}

func receiveMessage(fd int, m *unix.Msghdr) (int, unix.Errno) {
	defer showOrdering()
	return goruntime.ReceiveMessage(fd, m, unix.MSG_DONTWAIT|unix.MSG_CMSG_CLOEXEC)
}

func peekMessage(fd int, m *unix.Msghdr) (int, unix.Errno) {
	return goruntime.ReceiveMessage(fd, m, unix.MSG_DONTWAIT|unix.MSG_PEEK)
}

// ReadyEvents fills events from an epoll set without waiting, and returns their number.
func ReadyEvents(epoll int, events []unix.EpollEvent) int {
	n, _ := goruntime.EpollWait(epoll, events)
	return n
}
