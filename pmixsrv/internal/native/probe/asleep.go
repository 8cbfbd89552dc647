package probe

import (
	"context"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/procstat"
)

// A thread that wakes only for moments counts as running while it waits for a CPU, which on a busy
// node is much of the time. So it is judged by what comes first: workCPU used, or sleepPolls sleeps seen.
const (
	workCPU    = 5 * time.Millisecond
	sleepPolls = 3
	pollPause  = 10 * time.Millisecond
	maxPolls   = 50
)

// MostlySleeps reports whether a thread that was running has only woken for a moment, and returns it asleep.
// It judges sleepers with it, since threads that take turns under a lock each sleep most of the time.
func (t Thread) MostlySleeps(ctx context.Context, sleepers []Thread) (Thread, bool) {
	var start time.Duration
	asleep := 0
	for poll := range maxPolls {
		now, err := t.reread()
		if err != nil || ctx.Err() != nil {
			break
		}
		used, running := activityOf(sleepers)
		used += now.CPU
		if poll == 0 {
			start = used
		}
		if used-start >= workCPU {
			break
		}
		if now.State == Sleeping && !running {
			asleep++
		}
		if asleep == sleepPolls {
			return now, true
		}
		time.Sleep(pollPause)
	}
	return t, false
}

// activityOf returns the CPU time that threads have used, and whether one is running.
func activityOf(threads []Thread) (used time.Duration, running bool) {
	for _, t := range threads {
		now, err := t.reread()
		if err != nil { // it has ended
			now = t
		}
		used += now.CPU
		running = running || now.State == Running
	}
	return used, running
}

func (t Thread) reread() (Thread, error) {
	stat, err := procstat.ReadThread(t.PID, t.TID)
	return Thread{PID: t.PID, TID: t.TID, State: stateOf(stat), CPU: t.cpu(stat)}, err
}
