package mpitest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gompi-hpc/gompi/internal/stall"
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
			progress, allWait := j.survey()
			if still++; progress != last || !allWait {
				still, last = 0, progress
			}
			if still == checks {
				giveUp(fmt.Errorf("gompi: stalled: %s", j.describe(stallAfter)))
			}
		}
	}
	if cause := context.Cause(ctx); !errors.Is(cause, errOver) {
		j.t.Error(cause)
		j.stop()
	}
}

func (j *job) survey() (progress uint64, allWait bool) {
	allWait = true
	for _, r := range j.ranks {
		s := r.activity()
		progress += s.Progress
		allWait = allWait && (s.Finished || len(s.Waits) > 0 || r.ended.Load() != nil)
	}
	return progress, allWait
}

// describe says what the ranks are doing, having made no progress for idle.
func (j *job) describe(idle time.Duration) string {
	ranks := make([]stall.Rank, len(j.ranks))
	for i, r := range j.ranks {
		if how := r.ended.Load(); how != nil {
			ranks[i] = stall.Rank{Rank: i, Known: "has ended: " + *how}
		} else {
			ranks[i] = stall.Rank{Rank: i, State: &stall.State{Activity: r.activity(), Idle: idle}}
		}
	}
	return stall.NewReport("the job", ranks).String()
}
