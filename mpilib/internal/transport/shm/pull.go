package shm

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/goruntime"
)

// Pull implements transport.Puller. Where the kernel does not allow it, it stops trying.
// The copy is short, so the scheduler is not told: it would keep handing this rank's processor to another thread.
func (t *Transport) Pull(peer int, dst []byte, address, guard, expected uint64) bool {
	l := t.links.Get(peer)
	if l.pid == 0 {
		return false
	}
	const word = int(unsafe.Sizeof(t.guard))
	local := [2]unix.Iovec{{Base: unsafe.SliceData(dst)}, {Base: (*byte)(unsafe.Pointer(&t.guard))}}
	local[0].SetLen(len(dst))
	local[1].SetLen(word)
	remote := [2]unix.RemoteIovec{{Base: uintptr(address), Len: len(dst)}, {Base: uintptr(guard), Len: word}}
	n, errno := goruntime.ReadProcess(l.pid, local[:], remote[:])
	if errno != 0 && errno != unix.EFAULT {
		l.pid = 0
	}
	return errno == 0 && n == len(dst)+word && t.guard == expected
}
