package server

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/native/sampler"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server/fence"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// levelMargin is how much sooner than its parent in the tree a node must answer.
const levelMargin = 400 * time.Millisecond

// survey answers for a job's ranks on this node and, if asked, on the nodes below it. It uses
// only links that fences have made, since a failed dial would end the job. The head asks the rest itself.
func (s *Server) survey(m *wire.Survey, reply func(*wire.Reply)) {
	j := s.jobs[m.Job]
	if j == nil {
		reply(wire.Refusal(pmix.StatusNotFound, "there is no such job"))
		return
	}
	limit := time.Duration(m.LimitMs)*time.Millisecond - levelMargin
	var entries stall.Summary
	parts := 1
	finish := func() {
		if parts >= 0 {
			parts = -1
			payload, _ := json.Marshal(stall.Merge(entries)) // cannot fail
			reply(&wire.Reply{Payload: payload})
		}
	}
	add := func(part stall.Summary) {
		entries = append(entries, part...)
		parts--
		if parts == 0 {
			finish()
		}
	}
	s.mu.After(limit, finish)
	below := &wire.Survey{Job: m.Job, Details: m.Details, Inspect: m.Inspect, Stacks: m.Stacks, Subtree: true, LimitMs: uint32(max(limit.Milliseconds(), 0))}
	for _, child := range fence.WholeJob(j.Job).Children(s.Config.Node) {
		if p := s.peers.byNode[child]; m.Subtree && p != nil && p.link != nil {
			parts++
			p.link.Call(&wire.Message{Body: &wire.Message_Survey{Survey: below}}, func(r *wire.Reply) { add(r.Summary()) })
		}
	}
	ranks := s.samplerRanks(func(r *Rank) bool { return r.job == j && (r.runsNative() || m.Details && r.awaitsInit()) })
	go func() {
		found := s.monitor.Survey(ranks, m.Details, stall.Query{Inspect: m.Inspect, Stacks: m.Stacks}, limit-levelMargin)
		s.mu.Do(func() { add(s.summarize(j, found)) })
	}()
}

// summarize joins what the server knows of its ranks with what the monitor has found.
func (s *Server) summarize(j *jobState, found map[int]stall.Status) (entries stall.Summary) {
	states := s.RankStates()
	for number, r := range j.ranks {
		seen := found[r.NodeRank]
		status := stall.Status{Known: cmp.Or(seen.Known, knownOf(states[r.NodeRank]))}
		switch {
		case states[r.NodeRank].Stopped || seen.Known != "":
		case r.runsNative():
			status.State, status.Unwatched = seen.State, seen.Unwatched
		case r.awaitsInit() && seen.State != nil && seen.State.Outside != "":
			status.Known += "; " + seen.State.Outside
			if seen.State.Source != "" {
				status.Known += ", at " + seen.State.Source
			}
		default:
			status.Answers = r.isGo && r.Running() && !r.gone
		}
		entries = append(entries, stall.Alike{Ranks: strconv.Itoa(number), Status: status})
	}
	return entries
}

// knownOf puts the server's view of a rank into words.
func knownOf(s *wire.RankState) string {
	switch {
	case s.Gone:
		return "has exited"
	case s.Stopped:
		return sampler.StoppedText
	case s.Phase == wire.RankState_NOT_STARTED:
		return "has not called init"
	case s.Phase == wire.RankState_FINALIZED:
		return "has finalized"
	case s.WaitsIn != "":
		return fmt.Sprintf("waiting in a %s, with %s", s.WaitsIn, s.Library)
	}
	return "running, with " + s.Library
}
