//go:build linux && !gompi_portable

package goruntime

import (
	"os/exec"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// WakeMonitor wakes the scheduler's monitor thread (sysmon), which sleeps once a
// process is idle. While it sleeps, no goroutine is preempted.
//
// It assumes that any system call which the scheduler hears of wakes the monitor.
func WakeMonitor() { _, _, _ = unix.Syscall(unix.SYS_GETPID, 0, 0, 0) }

// StartWithTimerSlack starts a command whose sleeps the kernel may end up to slack
// late. For a Go program that lengthens the monitor's 20 µs sleeps.
//
// It assumes that a child inherits the slack of the thread that calls Start. The
// child cannot set its own, since its monitor exists before its main runs.
func StartWithTimerSlack(cmd *exec.Cmd, slack time.Duration) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0) // only speed is at stake
	err := cmd.Start()
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, 0, 0, 0, 0) // back to the thread's own
	return err
}
