// Package thrift makes the launcher's resident processes cheap neighbours for
// the ranks. They handle many tiny events, and by default Go's runtime spends a
// fifth of their time on waking threads and on its monitor's 20 µs naps.
package thrift

import (
	"os/exec"
	"runtime"
	"runtime/debug"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// How late the kernel may end a thread's sleep.
const (
	kernelSlack   = 50 * time.Microsecond
	residentSlack = time.Millisecond
)

// StartResident starts a daemon or a DVM's controller, which then calls Settle.
// The monitor thread exists before main runs, so its slack must be inherited.
func StartResident(cmd *exec.Cmd) error { return start(cmd, residentSlack) }

// Settle keeps this process's goroutines on one thread.
func Settle() {
	runtime.GOMAXPROCS(1)
	CollectRarely()
}

// CollectRarely is for a process that relays output: with so small a heap, the
// collector would run for every few chunks.
func CollectRarely() { debug.SetGCPercent(400) }

// StartPlain starts a rank with the kernel's usual timers.
func StartPlain(cmd *exec.Cmd) error { return start(cmd, kernelSlack) }

// StartBatch is StartPlain under SCHED_BATCH, unless the site has chosen another policy. Where short
// jobs fill the CPUs, their runtimes' helper threads would preempt the work with every wake-up.
func StartBatch(cmd *exec.Cmd) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if usual, err := unix.SchedGetAttr(0, 0); err == nil && usual.Policy == unix.SCHED_NORMAL {
		setPolicy(unix.SCHED_BATCH)
		defer setPolicy(unix.SCHED_NORMAL)
	}
	return StartPlain(cmd)
}

func setPolicy(policy uintptr) {
	var priority int32
	_, _, _ = unix.RawSyscall(unix.SYS_SCHED_SETSCHEDULER, 0, policy, uintptr(unsafe.Pointer(&priority))) // only speed is at stake
}

func start(cmd *exec.Cmd, slack time.Duration) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0)
	err := cmd.Start()
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, 0, 0, 0, 0) // back to the thread's own
	return err
}
