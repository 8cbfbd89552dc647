package probe

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/procstat"
)

// MaxThreads is the most threads that [Threads] lists.
const MaxThreads = 1024

// State is what the scheduler does with a thread.
type State int

// The states of a thread.
const (
	Running State = iota // or waiting for a CPU
	Sleeping
	Uninterruptible
	Stopped // by a signal or a tracer
	Gone
)

func (s State) String() string {
	return [...]string{"running", "sleeping", "uninterruptible", "stopped", "gone"}[s]
}

// Thread is a thread at one moment.
type Thread struct {
	PID, TID int
	State    State
	CPU      time.Duration // used so far
}

// Threads lists a process's threads, the main one first. That one is Gone if it ended before the others.
func Threads(pid int) ([]Thread, error) {
	tids, err := numbersIn(fmt.Sprintf("/proc/%d/task", pid), MaxThreads) // oldest first
	if err != nil {
		return nil, explainProc(err)
	}
	var threads []Thread
	for _, tid := range tids {
		t := Thread{PID: pid, TID: tid}
		stat, err := procstat.ReadThread(pid, tid)
		if isGone(err) {
			continue
		}
		if err != nil {
			return nil, explainProc(err)
		}
		t.State = stateOf(stat)
		t.CPU = t.cpu(stat)
		threads = append(threads, t)
	}
	if len(threads) == 0 {
		return nil, ErrGone
	}
	return threads, nil
}

// numbersIn lists a directory of /proc whose names are numbers, in the kernel's order.
func numbersIn(path string, limit int) ([]int, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(limit)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	var numbers []int
	for _, name := range names {
		n, err := strconv.Atoi(name)
		if err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers, nil
}

func stateOf(stat procstat.Stat) State {
	switch {
	case stat.Stopped():
		return Stopped
	case stat.State == 'R':
		return Running
	case stat.State == 'D':
		return Uninterruptible
	case stat.State == 'Z' || stat.State == 'X':
		return Gone
	}
	return Sleeping
}

// cpu prefers the scheduler's nanoseconds to ticks, but not every kernel shows them.
func (t Thread) cpu(stat procstat.Stat) time.Duration {
	var used time.Duration
	text, _ := os.ReadFile(t.path("schedstat"))
	_, _ = fmt.Sscan(string(text), &used)
	if used > 0 {
		return used
	}
	return time.Duration(stat.CPUTicks) * (time.Second / procstat.TicksPerSecond)
}

func (t Thread) stateNow() State {
	stat, err := procstat.ReadThread(t.PID, t.TID)
	if isGone(err) {
		return Gone
	}
	return stateOf(stat)
}

func (t Thread) path(name string) string {
	return fmt.Sprintf("/proc/%d/task/%d/%s", t.PID, t.TID, name)
}

func isGone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH)
}
