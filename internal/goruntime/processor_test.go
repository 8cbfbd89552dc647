//go:build !race

package goruntime

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

//go:nosplit
func sendOnTimer(timer, socket int, released *uint32) {
	var expiries [8]byte
	ReleaseProcessor()
	atomic.StoreUint32(released, 1)
	for {
		if _, errno := Read(timer, expiries[:]); errno != unix.EINTR {
			break
		}
	}
	_, _ = Send(socket, expiries[:], 0)
	AcquireProcessor()
}

func TestAGoroutineRunsOnWithoutItsProcessor(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer Close(ends[0])
	defer Close(ends[1])
	if err := unix.SetsockoptTimeval(ends[0], unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Sec: 30}); err != nil {
		t.Fatal(err)
	}
	timer, released := newTimer(t, 0), new(uint32)
	go sendOnTimer(timer, ends[1], released)
	for atomic.LoadUint32(released) == 0 {
		runtime.Gosched()
	}
	runtime.GC() // it must not wait for that goroutine

	defer blockSignals(t)()
	var got [8]byte
	_ = SetTimer(timer, 10*time.Millisecond)
	if n, errno := Read(ends[0], got[:]); n != len(got) {
		t.Errorf("nothing came while the only processor was taken: %v", errno)
	}
}
