package pmixsrv

import (
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

const surveyLimit = 2 * time.Second

// census is the state of every rank whose server answered.
type census struct {
	ranks  []*wire.RankState // by node
	silent []*node           // they have not joined, or did not answer
}

// survey asks every server about its ranks. The ranks of a node that has left are gone.
func (h *Head) survey(done func(census)) {
	h.ask(h.present(), &wire.Message{Body: &wire.Message_Survey{Survey: &wire.Survey{}}}, surveyLimit, func(replies map[*node]*wire.Reply) {
		var c census
		for _, n := range h.nodes {
			if r := replies[n]; r != nil && r.Status == 0 {
				c.ranks = append(c.ranks, slices.DeleteFunc(r.Ranks, func(s *wire.RankState) bool { return !h.hasRank(s.Proc) })...)
			} else if !n.left {
				c.silent = append(c.silent, n)
			}
		}
		done(c)
	})
}

type slowFence struct {
	id    fenceID
	fatal bool
}

// absentees are the members of a fence, by job, sorted by where they are.
type absentees struct {
	waiting, notStarted, stopped, elsewhere map[uint32][]int
	silent                                  []*node
}

// onSlowFence names the ranks that a fence still lacks. Every server in it asks; one is enough.
func (h *Head) onSlowFence(m *wire.SlowFence) {
	key := slowFence{fenceIDOf(m.Id), m.Fatal}
	if h.slowFences[key] {
		return
	}
	h.slowFences[key] = true
	h.survey(func(c census) {
		a := h.sortMembers(m, c)
		switch {
		case len(a.waiting) == 0 || !h.judging():
		case m.Fatal:
			h.raise(&wire.Fault{Kind: wire.Fault_DIED, Text: h.slowFenceText(a, h.settings.StallAbort) + stallAbortHint, ExitCode: 1})
		case m.Opening || len(a.notStarted) > 0 || len(a.silent) > 0:
			h.say("gompi: " + h.slowFenceText(a, h.settings.StallReport) + stillWaitingHint)
		}
	})
}

func (h *Head) sortMembers(m *wire.SlowFence, c census) absentees {
	a := absentees{waiting: map[uint32][]int{}, notStarted: map[uint32][]int{}, stopped: map[uint32][]int{}, elsewhere: map[uint32][]int{}}
	parts := map[uint32]jobRanks{}
	for _, part := range m.Members {
		parts[part.Job] = jobRanks{ranks: parseRanks(part.Ranks)}
	}
	isMember := func(job uint32, rank int) bool {
		part, listed := parts[job]
		return listed && (len(part.ranks) == 0 || part.has(rank))
	}
	for _, s := range c.ranks {
		group, rank := a.elsewhere, int(s.Proc.Rank)
		switch {
		case !isMember(s.Proc.Job, rank):
			continue
		case slices.ContainsFunc(s.Fences, func(id *wire.FenceID) bool { return fenceIDOf(id) == fenceIDOf(m.Id) }):
			group = a.waiting
		case s.Stopped:
			group = a.stopped
		case s.Phase == wire.RankState_NOT_STARTED:
			group = a.notStarted
		}
		group[s.Proc.Job] = append(group[s.Proc.Job], rank)
	}
	a.silent = slices.DeleteFunc(c.silent, func(n *node) bool {
		return !slices.ContainsFunc(h.jobs, func(j *headJob) bool {
			return slices.ContainsFunc(j.ranks.Ranks(n.index), func(rank int) bool { return isMember(j.def.Id, rank) })
		})
	})
	return a
}
