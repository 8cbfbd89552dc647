//go:build cgo

package binding

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
)

// pollingThread is the thread that made the latest timed test.
var pollingThread atomic.Int64

// Working reports whether the program is outside MPI, or with MPI_THREAD_MULTIPLE whether one of its threads works there.
func (program) Working() bool {
	return len(currentCalls()) == 0 || threaded.Load() && slices.ContainsFunc(programThreads(), worksOutside)
}

// MaySend reports whether any thread could yet start a send, while one waits.
func (program) MaySend() bool {
	return len(currentCalls()) == 0 || threaded.Load() && len(programThreads()) > 1
}

// programThreads returns the ids of the process's threads, but for Go's.
func programThreads() []int {
	entries, _ := os.ReadDir("/proc/self/task") // without /proc no thread is seen to work
	var ids []int
	for _, entry := range entries {
		id, _ := strconv.Atoi(entry.Name())
		if taskFile(id, "comm") != "gompi\n" {
			ids = append(ids, id)
		}
	}
	return ids
}

// worksOutside reports whether a thread is outside MPI, and does more than wait for another. Libraries keep threads
// that sleep or poll for ever, so one that is not the first and has never called MPI must be running.
func worksOutside(id int) bool {
	t := findThread(id)
	switch {
	case t != nil && t.currentCall() != 0:
		return false
	case t != nil || id == os.Getpid():
		return systemCallOf(id) != strconv.Itoa(unix.SYS_FUTEX)
	}
	return systemCallOf(id) == "running"
}

// WorksBeside reports whether the polling thread does more than sleep between its tests, or another thread computes.
func (program) WorksBeside(loop stall.Loop) bool {
	const looks, pause = 8, 5 * time.Millisecond
	if !loop.Spins() && loop.Busy {
		return true
	}
	thread := int(pollingThread.Load())
	began := time.Now()
	ownBefore, allBefore := cpuTimeOf(thread), cpuTime(unix.CLOCK_PROCESS_CPUTIME_ID)
	rivals := rivalsOf(thread)
	// A thread that never calls MPI and always wants a CPU computes, however little of one it gets.
	running := slices.DeleteFunc(programThreads(), func(id int) bool { return findThread(id) != nil })
	sleeps := false
	for range looks {
		time.Sleep(pause)
		sleeps = sleeps || isAsleep(thread)
		rivals.look()
		running = slices.DeleteFunc(running, func(id int) bool { return systemCallOf(id) != "running" })
	}
	own := cpuTimeOf(thread) - ownBefore
	others := cpuTime(unix.CLOCK_PROCESS_CPUTIME_ID) - allBefore - own - rivals.timeInside(looks)
	// Go's threads take a little. On a crowded node, a thread that computes gets about as much as one that spins.
	if len(running) > 0 || others > max(own/2, time.Since(began)/10) {
		return true
	}
	return !loop.Spins() && !sleeps
}

// A rival is another thread that calls MPI, and may be testing in vain too.
type rival struct {
	*thread
	cpuBefore time.Duration
	inside    int // how many looks have found it in a call
}

type rivals []rival

func rivalsOf(id int) (all rivals) {
	for t := range eachThread {
		if t.taskID() != id {
			all = append(all, rival{thread: t, cpuBefore: cpuTimeOf(t.taskID())})
		}
	}
	return all
}

func (all rivals) look() {
	for i := range all {
		if all[i].currentCall() != 0 {
			all[i].inside++
		}
	}
}

// timeInside returns the CPU time of those that most looks have found in a call.
func (all rivals) timeInside(looks int) (total time.Duration) {
	for _, r := range all {
		if r.inside > looks/2 {
			total += max(cpuTimeOf(r.taskID())-r.cpuBefore, 0)
		}
	}
	return total
}

// cpuTimeOf returns the CPU time of a thread, or 0 if it has ended.
func cpuTimeOf(thread int) time.Duration {
	const threadClock = 6 // the kernel's CPUCLOCK_PERTHREAD_MASK and CPUCLOCK_SCHED
	return cpuTime(int32(^thread<<3 | threadClock))
}

func cpuTime(clock int32) time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(clock, &now)
	return time.Duration(now.Nano())
}

// isAsleep reports whether a thread is in sleep, usleep or nanosleep.
func isAsleep(thread int) bool {
	number, err := strconv.Atoi(systemCallOf(thread))
	return err == nil && (number == unix.SYS_CLOCK_NANOSLEEP || number == unix.SYS_NANOSLEEP)
}

// systemCallOf returns the number of the system call that a thread is blocked in, or "running".
func systemCallOf(thread int) string {
	first, _, _ := strings.Cut(strings.TrimSpace(taskFile(thread, "syscall")), " ")
	return first
}

// taskFile returns what the kernel says of a thread, or nothing if that cannot be read.
func taskFile(thread int, name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/self/task/%d/%s", thread, name))
	return string(text)
}
