package native

import (
	"context"
	"time"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/native/sampler"
)

// Survey gives the status of ranks by their ids, within limit. Without details it tells only
// which wait and for how long, and neither looks at a rank nor blocks.
func (m *Monitor) Survey(ranks []sampler.Rank, details bool, q stall.Query, limit time.Duration) map[int]stall.Status {
	var described map[int]stall.Status
	if details && len(ranks) > 0 {
		described = m.describe(ranks, q, limit)
	}
	latest := m.latest.Load()
	found := map[int]stall.Status{}
	for _, r := range ranks {
		status := described[r.ID]
		switch {
		case !r.Running() || status.Known != "":
		case latest == nil:
			status.Unwatched = true
		case status.State != nil:
			latest.setTimes(status.State, r.ID)
		case q.Inspect && latest.idle < m.cfg.Period: // too little is known to say where it is
		default:
			status.State = latest.stateOf(r.ID)
		}
		found[r.ID] = status
	}
	return found
}

func (i *idleness) stateOf(id int) *stall.State {
	state := &stall.State{}
	i.setTimes(state, id)
	if _, waits := i.waitingSince[id]; waits {
		state.Waits = []stall.Wait{sampler.UnknownWait}
	}
	return state
}

func (i *idleness) setTimes(state *stall.State, id int) {
	state.Idle = i.idle
	if since, waits := i.waitingSince[id]; waits {
		state.Waited = i.idle - since
	}
}

// describe stops waiting at the limit, but lets the sampler finish, so that its watch goes on.
func (m *Monitor) describe(ranks []sampler.Rank, q stall.Query, limit time.Duration) map[int]stall.Status {
	deadline := time.Now().Add(limit)
	ctx, cancel := context.WithDeadline(m.ctx, deadline)
	defer cancel()
	select {
	case m.turn <- struct{}{}:
	case <-ctx.Done():
		return nil
	}
	found := make(chan map[int]stall.Status, 1)
	go func() {
		watching := m.sampler != nil
		request := sampler.Request{Action: sampler.Describe, Ranks: ranks, Query: q, Limit: time.Until(deadline) * 9 / 10}
		answer, _ := m.ask(request) // an error has been logged
		if !watching {
			m.closeSampler()
		}
		<-m.turn
		found <- answer.Found
	}()
	select {
	case described := <-found:
		return described
	case <-ctx.Done():
		return nil
	}
}
