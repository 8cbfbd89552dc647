//go:build linux && !gompi_portable

package goruntime

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These are system calls that the scheduler does not hear of. The caller keeps its
// processor and no other thread wakes, so a call must not block unless the caller has
// released its processor. Those that give a count give 0 with an error.
//
// They assume that a raw call never enters the scheduler, and never grows the stack.
// Those that are go:nosplit call syscall.RawSyscall6 itself: with the frames of any
// wrapper, a program that is built for a debugger exceeds the linker's limit.

//go:nosplit
func result(n, _ uintptr, errno unix.Errno) (int, unix.Errno) {
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

// YieldThread is sched_yield(2).
func YieldThread() { _, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }

// SetScheduler is sched_setscheduler(2) for this thread, with priority 0.
func SetScheduler(policy int) unix.Errno {
	var priority int32
	_, _, errno := unix.RawSyscall(unix.SYS_SCHED_SETSCHEDULER, 0, uintptr(policy), uintptr(unsafe.Pointer(&priority)))
	return errno
}

// Read is read(2).
//
//go:nosplit
func Read(fd int, b []byte) (int, unix.Errno) {
	return result(syscall.RawSyscall6(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)), 0, 0, 0))
}

// Write is write(2).
func Write(fd int, b []byte) (int, unix.Errno) {
	return result(unix.RawSyscall(unix.SYS_WRITE, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b))))
}

// Close is close(2), for a descriptor that holds nothing to write back.
func Close(fd int) { _, _, _ = unix.RawSyscall(unix.SYS_CLOSE, uintptr(fd), 0, 0) }

// Duplicate copies a descriptor, with close-on-exec set.
func Duplicate(fd int) (int, unix.Errno) {
	return result(unix.RawSyscall(unix.SYS_FCNTL, uintptr(fd), unix.F_DUPFD_CLOEXEC, 0))
}

// Poll is ppoll(2) with no wait.
func Poll(fds []unix.PollFd) (int, unix.Errno) {
	var noWait unix.Timespec
	return result(unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(unsafe.SliceData(fds))), uintptr(len(fds)), uintptr(unsafe.Pointer(&noWait)), 0, 0, 0))
}

// EpollWait is epoll_pwait(2) with no wait.
func EpollWait(epoll int, events []unix.EpollEvent) (int, unix.Errno) {
	return result(unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0))
}

// SetTimer makes a timerfd expire once, after d. A d of 0 stops it.
func SetTimer(fd int, d time.Duration) unix.Errno {
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}
	_, _, errno := unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, uintptr(fd), 0, uintptr(unsafe.Pointer(&spec)), 0, 0, 0)
	return errno
}

// Madvise is madvise(2).
func Madvise(pages []byte, advice int) unix.Errno {
	_, _, errno := unix.RawSyscall(unix.SYS_MADVISE, uintptr(unsafe.Pointer(&pages[0])), uintptr(len(pages)), uintptr(advice))
	return errno
}

// ReadProcess is process_vm_readv(2).
func ReadProcess(pid int, local []unix.Iovec, remote []unix.RemoteIovec) (int, unix.Errno) {
	return result(unix.RawSyscall6(unix.SYS_PROCESS_VM_READV, uintptr(pid),
		uintptr(unsafe.Pointer(&local[0])), uintptr(len(local)), uintptr(unsafe.Pointer(&remote[0])), uintptr(len(remote)), 0))
}

// Send is send(2).
//
//go:nosplit
func Send(fd int, b []byte, flags int) (int, unix.Errno) {
	return result(syscall.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)), uintptr(flags), 0, 0))
}

// Receive is recv(2).
func Receive(fd int, b []byte, flags int) (int, unix.Errno) {
	return result(unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)), uintptr(flags), 0, 0))
}

// SendMessage is sendmsg(2).
func SendMessage(fd int, m *unix.Msghdr, flags int) (int, unix.Errno) {
	return result(unix.RawSyscall(unix.SYS_SENDMSG, uintptr(fd), uintptr(unsafe.Pointer(m)), uintptr(flags)))
}

// ReceiveMessage is recvmsg(2).
func ReceiveMessage(fd int, m *unix.Msghdr, flags int) (int, unix.Errno) {
	return result(unix.RawSyscall(unix.SYS_RECVMSG, uintptr(fd), uintptr(unsafe.Pointer(m)), uintptr(flags)))
}

// Socket is socket(2), with the default protocol.
func Socket(family, kind int) (int, unix.Errno) {
	return result(unix.RawSyscall(unix.SYS_SOCKET, uintptr(family), uintptr(kind), 0))
}

// Bind is bind(2).
func Bind(fd int, address []byte) unix.Errno {
	_, _, errno := unix.RawSyscall(unix.SYS_BIND, uintptr(fd), uintptr(unsafe.Pointer(&address[0])), uintptr(len(address)))
	return errno
}

// Connect is connect(2).
func Connect(fd int, address []byte) unix.Errno {
	_, _, errno := unix.RawSyscall(unix.SYS_CONNECT, uintptr(fd), uintptr(unsafe.Pointer(&address[0])), uintptr(len(address)))
	return errno
}

// Listen is listen(2).
func Listen(fd, backlog int) unix.Errno {
	_, _, errno := unix.RawSyscall(unix.SYS_LISTEN, uintptr(fd), uintptr(backlog), 0)
	return errno
}

// Accept is accept4(2).
func Accept(fd int, address *byte, size *uint32, flags int) (int, unix.Errno) {
	return result(unix.RawSyscall6(unix.SYS_ACCEPT4, uintptr(fd), uintptr(unsafe.Pointer(address)), uintptr(unsafe.Pointer(size)), uintptr(flags), 0, 0))
}

// SocketName is getsockname(2).
func SocketName(fd int, address *byte, size *uint32) unix.Errno {
	_, _, errno := unix.RawSyscall(unix.SYS_GETSOCKNAME, uintptr(fd), uintptr(unsafe.Pointer(address)), uintptr(unsafe.Pointer(size)))
	return errno
}

// SetOption is setsockopt(2) for an integer.
func SetOption(fd, level, option, value int) unix.Errno {
	v := int32(value)
	_, _, errno := unix.RawSyscall6(unix.SYS_SETSOCKOPT, uintptr(fd), uintptr(level), uintptr(option), uintptr(unsafe.Pointer(&v)), unsafe.Sizeof(v), 0)
	return errno
}

// PeerCredentials is getsockopt(2) for SO_PEERCRED.
func PeerCredentials(fd int, ids *unix.Ucred) unix.Errno {
	size := uint32(unix.SizeofUcred)
	_, _, errno := unix.RawSyscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_PEERCRED,
		uintptr(unsafe.Pointer(ids)), uintptr(unsafe.Pointer(&size)), 0)
	return errno
}
