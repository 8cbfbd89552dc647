package shm

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Pull fills dst from an address in a peer's memory, and then reads the word at
// guard. It reports whether both reads worked and the word was still expected.
// Where the kernel does not allow it, it stops trying.
func (t *Transport) Pull(peer int, dst []byte, address, guard, expected uint64) bool {
	const perCall = 1 << 30 // the kernel moves less than 2 GiB at once
	l := t.links[peer]
	for len(dst) > perCall {
		if !t.readPeer(l, dst[:perCall], address, guard) {
			return false
		}
		dst, address = dst[perCall:], address+perCall
	}
	return t.readPeer(l, dst, address, guard) && t.guard == expected
}

func (t *Transport) readPeer(l *link, dst []byte, address, guard uint64) bool {
	if l.pid == 0 {
		return false
	}
	const word = int(unsafe.Sizeof(t.guard))
	local := [2]unix.Iovec{{Base: unsafe.SliceData(dst)}, {Base: (*byte)(unsafe.Pointer(&t.guard))}}
	local[0].SetLen(len(dst))
	local[1].SetLen(word)
	remote := [2]unix.RemoteIovec{{Base: uintptr(address), Len: len(dst)}, {Base: uintptr(guard), Len: word}}
	n, err := readVectors(l.pid, &local, &remote)
	if err != nil && !errors.Is(err, unix.EFAULT) {
		l.pid = 0
	}
	return err == nil && n == len(dst)+word
}

// readVectors tells the scheduler only of a long copy. Told of short ones, it would keep
// handing this rank's processor to another thread.
func readVectors(pid int, local *[2]unix.Iovec, remote *[2]unix.RemoteIovec) (int, error) {
	const short = 1 << 20
	if remote[0].Len > short {
		return unix.ProcessVMReadv(pid, local[:], remote[:], 0)
	}
	n, _, errno := unix.RawSyscall6(unix.SYS_PROCESS_VM_READV, uintptr(pid),
		uintptr(unsafe.Pointer(local)), uintptr(len(local)), uintptr(unsafe.Pointer(remote)), uintptr(len(remote)), 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
