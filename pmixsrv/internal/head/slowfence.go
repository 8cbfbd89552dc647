package head

import (
	"maps"
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

const rankQueryLimit = 2 * time.Second

// rankStates is the state of every rank whose server answered.
type rankStates struct {
	ranks  []*wire.RankState // by node
	silent []*node           // they have not joined, or did not answer
}

// queryRanks asks every server about its ranks. The ranks of a node that has left are gone.
func (h *Head) queryRanks(done func(rankStates)) {
	h.ask(h.present(), &wire.Message{Body: &wire.Message_RankQuery{RankQuery: &wire.RankQuery{}}}, rankQueryLimit, func(replies map[*node]*wire.Reply) {
		var c rankStates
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
	id    wire.FenceKey
	fatal bool
}

// memberStates are the members of a fence, by job, grouped by what they are doing.
type memberStates struct {
	waiting, notStarted, stopped, elsewhere map[uint32][]int
	silent                                  []*node
}

// onSlowFence names the ranks that a fence still lacks. Every server in it asks; one is enough.
func (h *Head) onSlowFence(m *wire.SlowFence) {
	key := slowFence{m.Id.Key(), m.Fatal}
	if h.slowFences[key] {
		return
	}
	h.slowFences[key] = true
	h.withMembers(m, func(a memberStates) {
		actLater := func() { h.withMembers(m, func(a memberStates) { h.actOnSlowFence(m, a) }) }
		switch {
		case len(a.notStarted) > 0 || len(a.silent) > 0 || len(a.elsewhere) == 0 && m.Fatal:
			h.actOnSlowFence(m, a)
		// A fence, such as the one in finalize, may be waiting for ranks that still communicate.
		case m.Fatal:
			h.onceIdle(a.busyJob(), h.settings.StallAbort, actLater)
		case !h.usesGo(a.busyJob()):
			h.onceIdle(a.busyJob(), anyPause, actLater)
		}
	})
}

// withMembers calls use unless the fence is over, or the job is.
func (h *Head) withMembers(m *wire.SlowFence, use func(memberStates)) {
	h.queryRanks(func(c rankStates) {
		a := h.sortMembers(m, c)
		if len(a.waiting) > 0 && h.judge.Open() {
			use(a)
		}
	})
}

func (h *Head) actOnSlowFence(m *wire.SlowFence, a memberStates) {
	if m.Fatal {
		h.judge.Fault(&wire.Fault{Kind: wire.Fault_DIED, Text: h.slowFenceText(a, h.settings.StallAbort) + stallAbortHint, ExitCode: 1})
	} else {
		h.tellUser("gompi: " + h.slowFenceText(a, h.settings.StallReport) + stillWaitingHint)
	}
}

// busyJob returns the youngest job that has members busy elsewhere, or the first.
func (a memberStates) busyJob() uint32 {
	return slices.Max(slices.AppendSeq([]uint32{0}, maps.Keys(a.elsewhere)))
}

func (h *Head) sortMembers(m *wire.SlowFence, c rankStates) memberStates {
	a := memberStates{waiting: map[uint32][]int{}, notStarted: map[uint32][]int{}, stopped: map[uint32][]int{}, elsewhere: map[uint32][]int{}}
	parts := map[uint32][]int{} // empty for a whole job
	for _, part := range m.Members {
		parts[part.Job] = wire.ParseRanks(part.Ranks)
	}
	isMember := func(job uint32, rank int) bool {
		part, listed := parts[job]
		_, found := slices.BinarySearch(part, rank)
		return listed && (len(part) == 0 || found)
	}
	for _, s := range c.ranks {
		group, rank := a.elsewhere, int(s.Proc.Rank)
		switch {
		case !isMember(s.Proc.Job, rank):
			continue
		case slices.ContainsFunc(s.Fences, func(id *wire.FenceID) bool { return id.Key() == m.Id.Key() }):
			group = a.waiting
		case s.Stopped:
			group = a.stopped
		case s.Phase == wire.RankState_NOT_STARTED:
			group = a.notStarted
		}
		group[s.Proc.Job] = append(group[s.Proc.Job], rank)
	}
	a.silent = slices.DeleteFunc(c.silent, func(n *node) bool {
		return !slices.ContainsFunc(h.jobs, func(j *jobState) bool {
			return slices.ContainsFunc(j.ranks.Ranks(n.index), func(rank int) bool { return isMember(j.def.Id, rank) })
		})
	})
	return a
}
