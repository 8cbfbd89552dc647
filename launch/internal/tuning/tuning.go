// Package tuning cuts the CPU time that the launcher's own processes take from the ranks.
// They handle many tiny events, and by default Go's runtime spends a fifth of their time on
// waking threads, among them its monitor thread every 20 µs.
//
// A parent starts each process with one of the Start functions, since timer slack and the
// scheduling policy are inherited. Nothing here changes what a program does.
package tuning

import (
	"os/exec"
	"runtime"
	"runtime/debug"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/goruntime"
)

// How late the kernel may end a thread's sleep.
const (
	kernelSlack = 50 * time.Microsecond
	daemonSlack = time.Millisecond
)

// StartDaemon starts a daemon or a DVM's controller, which then calls TuneDaemon.
func StartDaemon(cmd *exec.Cmd) error { return goruntime.StartWithTimerSlack(cmd, daemonSlack) }

// TuneDaemon keeps this process's goroutines on one thread, and collects garbage less often.
func TuneDaemon() {
	runtime.SetDefaultGOMAXPROCS() // whatever the environment says
	usableCPUs = runtime.GOMAXPROCS(1)
	ReduceCollections()
}

var usableCPUs = runtime.NumCPU()

// UsableCPUs is how many CPUs Go would have given a daemon: fewer than it may run on, under a container's quota.
func UsableCPUs() int { return usableCPUs }

// ReduceCollections is for a process that relays output: with so small a heap, the
// collector would run for every few chunks.
func ReduceCollections() { debug.SetGCPercent(400) }

// StartRank starts a rank with the kernel's usual timers.
func StartRank(cmd *exec.Cmd) error { return goruntime.StartWithTimerSlack(cmd, kernelSlack) }

// StartBatchRank is StartRank under SCHED_BATCH, unless the site has chosen another policy. Where short
// jobs fill the CPUs, their runtimes' helper threads would preempt the work with every wake-up.
func StartBatchRank(cmd *exec.Cmd) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if usual, err := unix.SchedGetAttr(0, 0); err == nil && usual.Policy == unix.SCHED_NORMAL {
		_ = goruntime.SetScheduler(unix.SCHED_BATCH) // only speed is at stake
		defer func() { _ = goruntime.SetScheduler(unix.SCHED_NORMAL) }()
	}
	return StartRank(cmd)
}
