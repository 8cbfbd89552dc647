package probe

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/diag/unwind"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

func (g *target) awaitCall(want Call) {
	g.t.Helper()
	var got Call
	var err error
	defer func() {
		if got != want {
			g.t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}()
	testcluster.Eventually(g.t, "the target is in its call", func() bool {
		got, err = Syscall(g.Thread)
		return got == want
	})
}

func TestSyscall(t *testing.T) {
	needPtrace(t)
	read, unopened := makeFIFO(t), makeFIFO(t)
	start(t, "sleep").awaitCall(Call{"clock_nanosleep", ""})
	start(t, "thread").awaitCall(Call{"futex", ""})
	start(t, "recv").awaitCall(Call{"recvfrom", "a socket"})
	start(t, "write").awaitCall(Call{"write", "a pipe"})
	start(t, "read", read).awaitCall(Call{"read", read})
	start(t, "open", filepath.Dir(unopened)).awaitCall(Call{"openat", unopened})
}

func TestSyscallAfterAStop(t *testing.T) {
	needPtrace(t)
	g := start(t, "sleep")
	g.await(Sleeping)
	g.signal(unix.SIGSTOP)
	g.await(Stopped)
	g.signal(unix.SIGCONT)
	g.awaitCall(Call{"a timed wait", ""})
}

func TestSyscallOfAThreadInNone(t *testing.T) {
	needPtrace(t)
	g := start(t, "spin")
	g.awaitWork()
	if call, err := Syscall(g.Thread); !errors.Is(err, errAwake) {
		t.Errorf("running: got %+v, %v", call, err)
	}
	g.signal(unix.SIGSTOP)
	g.await(Stopped)
	if call, err := Syscall(g.Thread); err == nil {
		t.Errorf("stopped: got %+v", call)
	}
	g.signal(unix.SIGKILL)
	g.expect("signal 9")
	if call, err := Syscall(g.Thread); !errors.Is(err, ErrGone) {
		t.Errorf("gone: got %+v, %v", call, err)
	}
}

func TestSyscallInAPageFault(t *testing.T) {
	needPtrace(t)
	if os.Geteuid() != 0 {
		testcluster.Missing(t, "userfaultfd needs root")
	}
	g := start(t, "fault")
	g.awaitCall(Call{"a page fault", ""})
	s, err := newProber(t, false).Sample(patient(t), g.Thread)
	checkStack(t, s, err)

	g = start(t, "cold")
	g.await(Sleeping)
	want, err := filepath.EvalSymlinks(build(t, "target"))
	must(t, err)
	if got := faultingFile(g.Thread, g.codeStart); got != want {
		t.Errorf("the file of an absent page is %q", got)
	}
}

func TestWhichCallsAStopDisturbs(t *testing.T) {
	receive := systemCall{"recvfrom", descriptor, failsOnStop}
	if receive.disturbedByStop(unwind.AMD64, [6]uint64{}) {
		t.Error("amd64 can restart a receive")
	}
	if !receive.disturbedByStop(unwind.AMD64, [6]uint64{3: unix.MSG_WAITALL}) {
		t.Error("a receive that waits for all would come short")
	}
	if !receive.disturbedByStop(unwind.ARM64, [6]uint64{}) {
		t.Error("arm64 cannot restart a receive")
	}
}

func TestKernelFunction(t *testing.T) {
	g := start(t, "write")
	testcluster.Eventually(t, "wchan names a pipe's function", func() bool {
		return strings.Contains(kernelFunction(g.Thread), "pipe_")
	})
}
