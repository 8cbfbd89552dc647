package probe

import (
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A thread may reach its breakpoint just as it is told to stop, and then reports that stop first.
// The test arranges this by having the kernel put the signal back in the queue.
func TestATrapThatIsStillQueuedIsTaken(t *testing.T) {
	needPtrace(t)
	g := start(t, "loop")
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	nextStop := func() (status unix.WaitStatus) {
		_, err := unix.Wait4(g.TID, &status, unix.WALL, nil)
		must(t, err)
		return status
	}
	block := func(mask uint64) {
		_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SETSIGMASK, uintptr(g.TID), 8, uintptr(unsafe.Pointer(&mask)), 0, 0)
		must(t, ptraceError(errno))
	}
	tracer, b := newTracer(g.Thread), &ptraceBreakpoint{address: g.passed}
	must(t, unix.PtraceSeize(g.TID))
	must(t, unix.PtraceInterrupt(g.TID))
	nextStop()
	must(t, tracer.arm(b))
	must(t, unix.PtraceCont(g.TID, 0))
	nextStop()
	block(1 << (unix.SIGTRAP - 1))
	must(t, unix.PtraceInterrupt(g.TID))
	must(t, unix.PtraceCont(g.TID, int(unix.SIGTRAP)))
	status := nextStop()
	block(0)

	b.remove()
	for tracer.stopped(status) {
		status = nextStop()
	}
	g.release()
	g.finish(0)
}
