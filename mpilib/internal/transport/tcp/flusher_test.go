package tcp

import (
	"runtime"
	"runtime/debug"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport/transporttest"
)

// bursty returns two ranks, of which the first can hold frames back, and has a clock that only the test moves.
func bursty(t *testing.T) (a, b rank, now *time.Duration) {
	t.Helper()
	a, b = linked(t)
	now = new(time.Duration)
	a.clock = func() time.Duration { return *now }
	for !a.flusherRuns() {
		runtime.Gosched()
	}
	return a, b, now
}

// sendMore sends an empty frame that more may follow, and reports whether it was held back.
func sendMore(a rank) bool {
	a.Transport.Send(1, &transport.Header{Kind: transporttest.Whole}, nil, true)
	return a.links.Get(1).out != nil
}

func TestOnlyFramesInsideABurstAreHeld(t *testing.T) {
	a, _, now := bursty(t)
	a.flusher.after = time.Hour
	if sendMore(a) {
		t.Error("the first frame was held")
	}
	*now += burstGap
	if sendMore(a) {
		t.Error("a frame that came after a pause was held")
	}
	a.Poll()
	if sendMore(a) {
		t.Error("a frame that came after a Poll was held")
	}
	*now += burstGap / 2
	if !sendMore(a) {
		t.Error("a frame inside a burst got a write of its own")
	}
	a.Poll()
	if a.links.Get(1).out != nil || len(a.held) > 0 {
		t.Error("Poll left a frame held")
	}
}

func underRaceDetector() bool {
	info, _ := debug.ReadBuildInfo()
	for _, s := range info.Settings {
		if s.Key == "-race" {
			return true
		}
	}
	return false
}

func TestTheTailOfABurstLeavesWhileNoGoroutineCanRun(t *testing.T) {
	if underRaceDetector() {
		t.Skip("under the race detector the flusher is an ordinary goroutine")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	a, b, _ := bursty(t)
	// With its signals blocked, Go cannot take the one processor from a thread in a raw system call.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, old unix.Sigset_t
	for i := range all.Val {
		all.Val[i]--
	}
	const frames = 10
	fd := b.links.Get(0).fd
	if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVLOWAT, frames*transport.HeaderSize); err != nil {
		t.Fatal(err)
	}
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &old); err != nil {
		t.Fatal(err)
	}
	for range frames {
		sendMore(a)
	}
	readable, limit := unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}, unix.Timespec{Sec: 30}
	n, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&readable)), 1, uintptr(unsafe.Pointer(&limit)), 0, 0, 0)
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil); err != nil {
		t.Fatal(err)
	}
	if n != 1 {
		t.Errorf("the burst did not arrive whole: ppoll gave %d, %v", n, errno)
	}
}

func TestBuffersFollowTraffic(t *testing.T) {
	a, b, _ := bursty(t)
	a.flusher.after = time.Hour
	for range 3 {
		sendMore(a)
	}
	if out := a.links.Get(1).out; cap(out.bytes) > 1<<10 {
		t.Errorf("two empty frames took a buffer of %d bytes", cap(out.bytes))
	}
	a.Poll()
	for len(b.Frames[0]) < 3 {
		b.Poll()
	}
	if a.links.Get(1).out != nil || a.links.Get(1).in != nil || b.links.Get(0).in != nil {
		t.Error("an idle link keeps a buffer")
	}
}
