package stall

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/gompi-hpc/gompi/internal/settings"
)

// Watcher is the rank's side.
type Watcher struct {
	look func() Activity
	send func(payload []byte)
	most int // bytes in a payload
	step time.Duration

	mu      sync.Mutex
	last    Activity
	lookAt  time.Time
	idle    time.Duration
	alarmed bool
}

// NewWatcher returns a watcher that samples its rank with look and reaches
// the coordinator with send, in payloads of at most maxPayload bytes.
func NewWatcher(look func() Activity, maxPayload int, send func(payload []byte)) *Watcher {
	return &Watcher{look: look, send: send, most: maxPayload, step: time.Second, lookAt: time.Now()}
}

// firstLimit returns the shortest stall that must be acted on, or 0.
func firstLimit(s settings.Settings) time.Duration {
	if s.StallReport == 0 || s.StallAbort == 0 {
		return max(s.StallReport, s.StallAbort)
	}
	return min(s.StallReport, s.StallAbort)
}

// Run samples the rank until ctx ends, and raises one alarm for each stall.
func (w *Watcher) Run(ctx context.Context, s settings.Settings) {
	limit := firstLimit(s)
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
		w.sample()
		alarm := limit > 0 && w.idle >= limit && len(w.last.Waits) > 0 && !w.alarmed
		w.alarmed = w.alarmed || alarm
		w.mu.Unlock()
		if alarm {
			w.reply(answer{})
		}
	}
}

// sample needs w.mu. Entering or leaving the library counts as progress,
// and time spent suspended does not count at all.
func (w *Watcher) sample() {
	now, activity := time.Now(), w.look()
	w.idle += min(now.Sub(w.lookAt), 2*w.step)
	if activity.Progress != w.last.Progress || activity.Finished != w.last.Finished || (len(activity.Waits) == 0) != (len(w.last.Waits) == 0) {
		w.idle, w.alarmed = 0, false
	}
	w.last, w.lookAt = activity, now
}

// Receive answers a message from the coordinator.
func (w *Watcher) Receive(payload []byte) {
	var q question
	if json.Unmarshal(payload, &q) != nil {
		return
	}
	w.mu.Lock()
	w.sample()
	state := State{Activity: w.last, Idle: w.idle}
	w.mu.Unlock()
	if outside := len(state.Waits) == 0; outside || q.Stacks {
		stacks := goroutineStacks()
		if outside {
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
	if len(payload) <= w.most {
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
