package head

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// These bound each of a survey's two rounds, and both rounds must fit in inspect.Timeout.
const (
	surveyLimit  = 3 * time.Second
	samplesLimit = 12 * time.Second // if the servers must look at ranks of another MPI
)

// roster blocks. Finding where native ranks are takes their time, so a stall's survey
// asks for that only once it has seen that no rank moves.
func (h *Head) roster(ctx context.Context, job uint32, q stall.Query) []stall.Rank {
	if !q.Inspect {
		ranks := h.awaitSurvey(ctx, &wire.Survey{Job: job})
		idle, known := stall.LeastIdle(ranks)
		if known && idle < stall.FirstLimit(h.settings) {
			return ranks
		}
	}
	return h.awaitSurvey(ctx, &wire.Survey{Job: job, Details: true, Inspect: q.Inspect, Stacks: q.Stacks})
}

// awaitSurvey blocks.
func (h *Head) awaitSurvey(ctx context.Context, m *wire.Survey) []stall.Rank {
	done := make(chan []stall.Rank, 1)
	h.mu.Do(func() { h.survey(m, func(ranks []stall.Rank) { done <- ranks }) })
	select {
	case ranks := <-done:
		return ranks
	case <-ctx.Done():
		return nil
	}
}

// survey asks the job's first node, which merges the answers of the tree below it.
// It then asks each node that the tree has not reached.
func (h *Head) survey(m *wire.Survey, done func([]stall.Rank)) {
	j := h.jobs[m.Job]
	ranks := make([]stall.Rank, j.ranks.Size())
	unheard := map[*node]bool{}
	native, limit := !h.usesGo(m.Job), surveyLimit
	if native && m.Details {
		limit = samplesLimit
	}
	for rank := range ranks {
		n := h.nodes[j.ranks.NodeOf(rank)]
		unheard[n] = true
		ranks[rank] = stall.Rank{Rank: rank, Host: n.name, Status: stall.Status{Known: "its server does not answer", Unwatched: native}}
		if n.left {
			ranks[rank].Status = stall.Status{Known: "has exited"}
		}
	}
	ask := func(subtree bool, then func()) {
		request := proto.CloneOf(m)
		request.Subtree, request.LimitMs = subtree, uint32(limit.Milliseconds())
		nodes := slices.DeleteFunc(h.present(), func(n *node) bool { return !unheard[n] })
		if subtree {
			nodes = nodes[:min(len(nodes), 1)]
		}
		h.ask(nodes, &wire.Message{Body: &wire.Message_Survey{Survey: request}}, limit, func(replies map[*node]*wire.Reply) {
			for _, n := range nodes {
				delete(unheard, n) // if it is silent, asking again would only take as long
			}
			for _, r := range replies {
				for _, rank := range r.Summary().Fill(ranks) {
					delete(unheard, h.nodes[j.ranks.NodeOf(rank)])
				}
			}
			then()
		})
	}
	ask(true, func() { ask(false, func() { done(ranks) }) })
}
