package stall

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/gompi-hpc/gompi/internal/settings"
)

// Watcher is the rank's side.
type Watcher struct {
	// Working, if set before use, is asked whether a rank that has waits is busy all the same.
	Working func() (source string, working bool)
	// Annotate, if set before use, may change the waits of an answer. It is for what is too slow to find in every sample.
	Annotate func(waits []Wait)

	activity   func() Activity
	send       func(payload []byte)
	maxPayload int // bytes
	step       time.Duration

	mu        sync.Mutex
	last      Activity
	sampledAt time.Time
	idle      time.Duration
	alarmed   bool

	working    bool
	source     string // of the work
	examinedAt time.Time
}

// NewWatcher returns a watcher that samples its rank with activity and reaches
// the coordinator with send, in payloads of at most maxPayload bytes.
func NewWatcher(activity func() Activity, maxPayload int, send func(payload []byte)) *Watcher {
	now := time.Now()
	return &Watcher{activity: activity, send: send, maxPayload: maxPayload, step: time.Second, sampledAt: now, examinedAt: now}
}

// FirstLimit returns the shortest stall that must be acted on, or 0.
func FirstLimit(s settings.Settings) time.Duration {
	if s.StallReport == 0 || s.StallAbort == 0 {
		return max(s.StallReport, s.StallAbort)
	}
	return min(s.StallReport, s.StallAbort)
}

// Run samples the rank until ctx ends, and raises one alarm for each stall.
func (w *Watcher) Run(ctx context.Context, s settings.Settings) {
	limit := FirstLimit(s)
	w.mu.Lock()
	if limit > 0 {
		w.step = min(max(limit/8, 10*time.Millisecond), w.step)
	}
	tick := time.NewTicker(w.step)
	w.mu.Unlock()
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		w.mu.Lock()
		w.sample(limit > 0 && time.Since(w.examinedAt) >= limit/8)
		alarm := limit > 0 && w.idle >= limit && len(w.last.Waits) > 0 && !w.alarmed
		w.alarmed = w.alarmed || alarm
		w.mu.Unlock()
		if alarm {
			w.reply(answer{})
		}
	}
}

// sample needs w.mu. Entering or leaving the library counts as progress, and so does
// work between polls. Time spent suspended does not count at all.
func (w *Watcher) sample(examine bool) {
	now, activity := time.Now(), w.activity()
	w.idle += min(now.Sub(w.sampledAt), 2*w.step)
	moved := activity.Progress != w.last.Progress || activity.Finished != w.last.Finished
	switch {
	case len(activity.Waits) == 0 || moved:
		w.source, w.working = "", false
		w.examinedAt = now
	case examine && w.Working != nil:
		w.source, w.working = w.Working()
		w.examinedAt = now
	}
	if w.working {
		moved = moved || slices.ContainsFunc(activity.Waits, func(wait Wait) bool { return wait.Polling })
		activity.Waits = nil
	}
	if moved || (len(activity.Waits) == 0) != (len(w.last.Waits) == 0) {
		w.idle, w.alarmed = 0, false
	}
	w.last, w.sampledAt = activity, now
}

// Receive answers a message from the coordinator.
func (w *Watcher) Receive(payload []byte) {
	var q question
	if json.Unmarshal(payload, &q) != nil {
		return
	}
	w.mu.Lock()
	w.sample(true)
	state := State{Activity: w.last, Idle: w.idle, Source: w.source}
	w.mu.Unlock()
	if w.Annotate != nil && len(state.Waits) > 0 {
		state.Waits = slices.Clone(state.Waits)
		w.Annotate(state.Waits)
	}
	if outside := len(state.Waits) == 0; outside || q.Stacks {
		stacks := goroutineStacks()
		if outside && state.Source == "" {
			state.Source = programSource(stacks)
		}
		if q.Stacks {
			state.Stacks = stacks
		}
	}
	w.reply(answer{q.Survey, &state})
}

// reply drops detail until the answer fits.
func (w *Watcher) reply(a answer) {
	payload, _ := json.Marshal(a) // cannot fail
	if len(payload) <= w.maxPayload {
		w.send(payload)
		return
	}
	switch s := a.State; {
	case len(s.Stacks) > len(s.Waits):
		s.Stacks = s.Stacks[:len(s.Stacks)/2]
	case len(s.Waits) > 1:
		s.Waits = s.Waits[:len(s.Waits)/2]
	case len(s.Waits) == 1 && s.Waits[0].Members != "":
		s.Waits[0].Members = ""
	default:
		return
	}
	w.reply(a)
}
