package mpitest

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"time"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

var errOver = errors.New("every rank has ended")

// watch fails the test and ends every rank's calls, if the job stalls or aborts.
func (j *job) watch(ctx context.Context, giveUp context.CancelCauseFunc, stallAfter time.Duration) {
	// Counting checks, not time, keeps a starved process from looking stalled.
	const checks = 10
	var tick <-chan time.Time
	if stallAfter > 0 {
		tick = time.Tick(max(stallAfter/checks, time.Millisecond))
	}
	for still, last := 0, uint64(0); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-tick:
			activities := j.survey()
			progress, allWait := j.sumUp(activities)
			still++
			if progress != last || !allWait || j.env != nil && working(j.pollingLoops()) {
				still, last = 0, progress
			}
			if still == checks {
				giveUp(fmt.Errorf("gompi: stalled: %s", j.describe(activities, stallAfter)))
			}
		}
	}
	if cause := context.Cause(ctx); !errors.Is(cause, errOver) {
		j.t.Error(cause)
		j.stop()
	}
}

// callRank marks the goroutine that is a rank's main one.
func callRank(c *mpi.Comm, f func(*mpi.Comm)) { f(c) }

var rankFunction = runtime.FuncForPC(reflect.ValueOf(callRank).Pointer()).Name()

// working reports whether a goroutine of this process is at work. Under Run it may be another
// test's, which only puts a report off.
func working(loops []stall.Loop) bool {
	_, found := stall.WorkingBeside(loops, rankFunction)
	return found
}

// pollingLoops is for ranks that are goroutines of this process.
func (j *job) pollingLoops() (loops []stall.Loop) {
	for _, r := range j.ranks {
		loops = append(loops, (*core.Session)(r.session).PollingLoops()...)
	}
	return loops
}

// ownActivity is that of a rank which has its process to itself.
func ownActivity(self *core.Session) stall.Activity {
	a := self.Activity()
	if len(a.Waits) > 0 && working(self.PollingLoops()) {
		a.Waits = nil
	}
	return a
}

func (j *job) survey() (activities []stall.Activity) {
	for _, r := range j.ranks {
		activities = append(activities, r.activity())
	}
	return activities
}

func (j *job) sumUp(activities []stall.Activity) (progress uint64, allWait bool) {
	allWait = true
	for i, r := range j.ranks {
		s := activities[i]
		progress += s.Progress
		allWait = allWait && (s.Finished || len(s.Waits) > 0 || r.ended.Load() != nil)
	}
	return progress, allWait
}

// describe says what the ranks are doing, having made no progress for idle.
func (j *job) describe(activities []stall.Activity, idle time.Duration) string {
	ranks := make([]stall.Rank, len(j.ranks))
	for i, r := range j.ranks {
		if how := r.ended.Load(); how != nil {
			ranks[i] = stall.Rank{Rank: i, Status: stall.Status{Known: "has ended: " + *how}}
		} else {
			ranks[i] = stall.Rank{Rank: i, Status: stall.Status{State: &stall.State{Activity: activities[i], Idle: idle}}}
		}
	}
	return stall.NewReport("the job", ranks).String()
}
