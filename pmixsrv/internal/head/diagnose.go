package head

import (
	"context"
	"encoding/json"
	"time"

	"github.com/gompi-hpc/gompi/internal/diag/inspect"
	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// anyPause is the least time for which a job can be idle.
const anyPause = time.Nanosecond

// startDiagnosis hears the Go ranks' alarms, and lets gompi inspect in. It runs before the head serves any node.
func (h *Head) startDiagnosis() {
	h.Subscribe(stall.Topic, func(from *wire.Proc, payload []byte) { h.coordinatorOf(from.Job).Receive(int(from.Rank), payload) })

	answer := func(ctx context.Context, request inspect.Request) inspect.Response {
		var c *stall.Coordinator
		h.mu.Do(func() { c = h.coordinatorOf(0) })
		return inspect.Response{Report: new(c.Inspect(ctx, request.Stacks))}
	}
	h.services[wire.InspectService] = func(payload []byte, reply func(*wire.Reply)) {
		go func() {
			var request inspect.Request
			_ = json.Unmarshal(payload, &request)               // what is not understood is not asked for
			response, _ := json.Marshal(answer(h.ctx, request)) // cannot fail
			h.mu.Do(func() { reply(&wire.Reply{Payload: response}) })
		}()
	}
	if stop, err := inspect.Listen(h.cfg.Job.Name, answer); err == nil { // a job runs well without it
		h.onClose = append(h.onClose, stop)
	}
}

func (h *Head) onStalled(n *node, m *wire.Stalled) {
	switch {
	case m.SilentFiles == "" && h.hasRank(&wire.Proc{Job: m.Job}):
		h.coordinatorOf(m.Job).Remind()
	case m.SilentFiles != "" && !h.toldOfSilentFiles && h.judge.Open():
		h.toldOfSilentFiles = true
		h.tellUser(silentFilesText(n.name, m.SilentFiles))
	}
}

// coordinatorOf returns the coordinator of a job's stall reports.
func (h *Head) coordinatorOf(job uint32) *stall.Coordinator {
	j := h.jobs[job]
	if j.coordinator == nil {
		j.coordinator = stall.NewCoordinator(h.stallJob(job))
		go j.coordinator.Run(h.ctx)
	}
	return j.coordinator
}

func (h *Head) stallJob(job uint32) stall.Job {
	label := h.cfg.Job.Label
	if job > 0 {
		label = "the spawned job " + h.jobs[job].def.Name
	}
	return stall.Job{
		Label: label, Settings: h.settings,
		Roster: func(ctx context.Context, q stall.Query) []stall.Rank { return h.roster(ctx, job, q) },
		Ask:    func(payload []byte) { h.Broadcast(stall.Topic, payload) },
		Say: func(text string) {
			h.mu.Do(func() {
				if h.judge.Open() {
					h.tellUser("gompi: " + text)
				}
			})
		},
		Fail: func(text string) { h.mu.Do(func() { h.terminate(text, 1) }) },
	}
}

// onceIdle calls act when no rank of the job has been seen to move for a period. It looks
// again late enough that a stall report, which says more, comes first.
func (h *Head) onceIdle(job uint32, period time.Duration, act func()) {
	coordinator := h.coordinatorOf(job)
	go func() {
		idle, known := coordinator.Idle(h.ctx)
		h.mu.Lock()
		defer h.mu.Unlock()
		switch {
		case h.closed || !h.judge.Open():
		case known && idle < period:
			h.afterTicks(period-idle+stall.FirstLimit(h.settings)/2, h.judge.Open, func() { h.onceIdle(job, period, act) })
		default:
			act()
		}
	}()
}
