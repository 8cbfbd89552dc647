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
	n, err := unix.ProcessVMReadv(l.pid, local[:], remote[:], 0)
	if err != nil && !errors.Is(err, unix.EFAULT) {
		l.pid = 0
	}
	return err == nil && n == len(dst)+word
}
