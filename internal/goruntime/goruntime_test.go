package goruntime

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestTheFirstWordOfAnInterfaceIdentifiesItsType(t *testing.T) {
	type celsius float64
	all := func() [5]uintptr {
		return [...]uintptr{TypeKey[float64](), TypeKey[celsius](), TypeKey[int64](), TypeKey[[1]float64](), TypeKey[struct{ x float64 }]()}
	}
	keys, seen := all(), map[uintptr]bool{0: true}
	for _, key := range keys {
		if seen[key] {
			t.Fatalf("the keys %x are not distinct", keys)
		}
		seen[key] = true
	}
	runtime.GC()
	if again := all(); again != keys {
		t.Errorf("the keys %x became %x", keys, again)
	}
}

var survivors []*byte

func TestTheHeapDoesNotMove(t *testing.T) {
	survivors = nil
	var addresses []uint64
	for i := range 16_000 {
		survivors = append(survivors, &make([]byte, 8<<(i%9))[0])
		addresses = append(addresses, HeapAddress(survivors[i]))
	}
	const every = 16 // the gaps would tempt a collector that compacts
	for i := range survivors {
		if i%every != 0 {
			survivors[i] = nil
		}
	}
	runtime.GC()
	runtime.GC()
	for i := 0; i < len(survivors); i += every {
		if now := HeapAddress(survivors[i]); now != addresses[i] {
			t.Fatalf("an object moved from %x to %x", addresses[i], now)
		}
	}
}

func TestAChildInheritsTimerSlack(t *testing.T) {
	var out strings.Builder
	cmd := exec.Command("cat", "/proc/self/timerslack_ns")
	cmd.Stdout = &out
	if err := StartWithTimerSlack(cmd, 777*time.Microsecond); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil || out.String() != "777000\n" {
		t.Errorf("the child has a slack of %q ns: %v", out.String(), err)
	}
}

// The goroutine is woken through Go's poller, as a parked rank is, which leaves the monitor
// asleep for a minute. Only an awake monitor preempts it for the other goroutine.
func TestASystemCallWakesTheMonitor(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		t.Fatal(err)
	}
	timer := os.NewFile(uintptr(fd), "timer")
	defer timer.Close()
	conn, err := timer.SyscallConn()
	if err != nil {
		t.Fatal(err)
	}
	if errno := SetTimer(fd, 100*time.Millisecond); errno != 0 {
		t.Fatal(errno)
	}
	err = conn.Read(func(uintptr) bool {
		var expiries [8]byte
		n, _ := Read(fd, expiries[:])
		return n > 0
	})
	if err != nil {
		t.Fatal(err)
	}
	WakeMonitor()
	var ran atomic.Bool
	go ran.Store(true)
	for start := time.Now(); !ran.Load(); {
		if time.Since(start) > 20*time.Second {
			t.Fatal("a busy goroutine was never preempted")
		}
	}
}

// blockSignals keeps Go from preempting the caller, until it calls what is returned.
func blockSignals(t *testing.T) (restore func()) {
	t.Helper()
	runtime.LockOSThread()
	var all, old unix.Sigset_t
	for i := range all.Val {
		all.Val[i]--
	}
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &old); err != nil {
		t.Fatal(err)
	}
	return func() {
		if err := unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil); err != nil {
			t.Error(err)
		}
		runtime.UnlockOSThread()
	}
}

func newTimer(t *testing.T, d time.Duration) int {
	t.Helper()
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { Close(fd) })
	if errno := SetTimer(fd, d); errno != 0 {
		t.Fatal(errno)
	}
	return fd
}

// Had the scheduler heard of so long a call, it would have given the one processor to the counter.
func TestARawCallKeepsItsProcessor(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var count, stop uint32
	defer atomic.StoreUint32(&stop, 1)
	go func() {
		for atomic.LoadUint32(&stop) == 0 {
			atomic.AddUint32(&count, 1)
			runtime.Gosched()
		}
	}()
	defer blockSignals(t)()
	var expiries [8]byte
	timer := newTimer(t, 50*time.Millisecond)
	before := atomic.LoadUint32(&count)
	n, errno := Read(timer, expiries[:])
	after := atomic.LoadUint32(&count)
	if n != len(expiries) || after != before {
		t.Errorf("read %d bytes (%v), while another goroutine ran %d times", n, errno, after-before)
	}
}
