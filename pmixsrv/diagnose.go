package pmixsrv

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/gompi-hpc/gompi/internal/inspect"
	"github.com/gompi-hpc/gompi/internal/stall"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// inspectService is how a server passes on a request of gompi inspect.
const inspectService = "inspect"

// startDiagnosis gives each job of the step a coordinator of stall reports, and
// lets gompi inspect in. It runs before the head serves any node.
func (h *Head) startDiagnosis() {
	ctx, cancel := context.WithCancel(context.Background())
	coordinators := map[uint32]*stall.Coordinator{}
	coordinatorOf := func(job uint32) *stall.Coordinator { // needs h.mu
		if coordinators[job] == nil {
			coordinators[job] = stall.NewCoordinator(h.stallJob(job))
			go coordinators[job].Run(ctx)
		}
		return coordinators[job]
	}
	h.topics[stall.Topic] = func(from *wire.Proc, payload []byte) { coordinatorOf(from.Job).Receive(int(from.Rank), payload) }

	answer := func(ctx context.Context, request inspect.Request) inspect.Response {
		var c *stall.Coordinator
		h.locked(func() { c = coordinatorOf(0) })
		return inspect.Response{Report: new(c.Inspect(ctx, request.Stacks))}
	}
	h.services[inspectService] = func(payload []byte, reply func(*wire.Reply)) {
		go func() {
			var request inspect.Request
			_ = json.Unmarshal(payload, &request)             // what is not understood is not asked for
			response, _ := json.Marshal(answer(ctx, request)) // cannot fail
			h.locked(func() { reply(&wire.Reply{Payload: response}) })
		}()
	}
	h.onClose = append(h.onClose, cancel)
	if stop, err := inspect.Listen(h.cfg.Job.Name, answer); err == nil { // a job runs well without it
		h.onClose = append(h.onClose, stop)
	}
}

// stallJob needs h.mu.
func (h *Head) stallJob(job uint32) stall.Job {
	label := h.cfg.Job.Label
	if job > 0 {
		label = "the spawned job " + h.jobs[job].def.Name
	}
	return stall.Job{
		Label: label, Settings: h.settings,
		Roster: func(ctx context.Context) []stall.Rank {
			done := make(chan []stall.Rank, 1)
			h.locked(func() { h.survey(func(c census) { done <- h.roster(job, c) }) })
			select {
			case ranks := <-done:
				return ranks
			case <-ctx.Done():
				return nil
			}
		},
		Ask: func(payload []byte) { h.locked(func() { h.broadcast(stall.Topic, payload) }) },
		Say: func(text string) {
			h.locked(func() {
				if h.judging() {
					h.say("gompi: " + text)
				}
			})
		},
		Fail: func(text string) { h.locked(func() { h.decide(text, 1) }) },
	}
}

func (h *Head) roster(job uint32, c census) []stall.Rank {
	j := h.jobs[job]
	ranks := make([]stall.Rank, j.ranks.Size())
	for rank := range ranks {
		n := h.nodes[j.ranks.NodeOf(rank)]
		ranks[rank] = stall.Rank{Rank: rank, Host: n.name, Known: "its server does not answer"}
		if n.left {
			ranks[rank].Known = "has exited"
		}
	}
	for _, s := range c.ranks {
		if s.Proc.Job == job {
			r := &ranks[s.Proc.Rank]
			r.Known, r.Answers = knownOf(s)
		}
	}
	return ranks
}

// knownOf puts a server's view of a rank into words, and tells whether the rank can say more itself.
func knownOf(s *wire.RankState) (known string, answers bool) {
	switch {
	case s.Gone:
		return "has exited", false
	case s.Stopped:
		return "stopped by a signal or a debugger", false
	case s.Phase == wire.RankState_NOT_STARTED:
		return "has not called init", false
	case s.Phase == wire.RankState_FINALIZED:
		return "has finalized", false
	case s.WaitsIn != "":
		known = "waiting in a " + s.WaitsIn
	}
	return fmt.Sprintf("%s, with %s", cmp.Or(known, "running"), s.Library), strings.HasPrefix(s.Library, "gompi ")
}

// startDiagnosis lets gompi inspect reach the head from this node.
func (s *Server) startDiagnosis() {
	if stop, err := inspect.Listen(s.cfg.JobName, s.relayInspection); err == nil { // a job runs well without it
		context.AfterFunc(s.ctx, stop)
	}
}

func (s *Server) relayInspection(ctx context.Context, request inspect.Request) (response inspect.Response) {
	payload, _ := json.Marshal(request) // cannot fail
	replied := make(chan *wire.Reply, 1)
	s.mu.Lock()
	s.askHead(&wire.Message{Body: &wire.Message_Service{Service: &wire.Service{Topic: inspectService, Payload: payload}}},
		func(r *wire.Reply) { replied <- r })
	s.mu.Unlock()
	select {
	case r := <-replied:
		if json.Unmarshal(r.Payload, &response) != nil {
			response.Error = "its head gave no report: " + r.Text
		}
	case <-ctx.Done():
		response.Error = "its head does not answer; srun may be stopped"
	}
	return response
}
