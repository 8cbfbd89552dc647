package mpitest

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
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
				giveUp(fmt.Errorf("gompi: no rank has made progress for %v:\n%s", stallAfter, j.describe()))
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
		s := r.snapshot()
		progress += s.Progress
		allWait = allWait && (s.Finished || len(s.Waits) > 0 || r.ended.Load() != nil)
	}
	return progress, allWait
}

// describe says what each rank is doing, a line for each.
func (j *job) describe() string {
	var lines []string
	for i, r := range j.ranks {
		s := r.snapshot()
		switch how := r.ended.Load(); {
		case how != nil:
			lines = append(lines, fmt.Sprintf("rank %d has ended: %s", i, *how))
		case s.Finished:
			lines = append(lines, fmt.Sprintf("rank %d has finished", i))
		case len(s.Waits) == 0:
			lines = append(lines, fmt.Sprintf("rank %d is running", i))
		default:
			for _, w := range s.Waits {
				lines = append(lines, fmt.Sprintf("rank %d waits in %s", i, describeWait(w)))
			}
		}
	}
	return strings.Join(lines, "\n")
}

func describeWait(w engine.Waiting) string {
	text := w.Op
	if w.Comm != "" {
		text += " on " + w.Comm
	}
	switch w.Peer {
	case engine.NoRank:
	case engine.AnySource:
		text += " for any rank"
	default:
		text += fmt.Sprintf(" for rank %d", w.Peer)
	}
	if w.Lane == engine.User && w.Tag != engine.AnyTag {
		text += fmt.Sprintf(", tag %d", w.Tag)
	}
	if w.File != "" {
		text += fmt.Sprintf(" (%s:%d)", filepath.Base(w.File), w.Line)
	}
	return text
}
