package head

import (
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// When some ranks of another MPI have finalized and the rest never do, the servers know it
// without looking at any rank. So the user hears of it even where the kernel forbids such looks.

// onFinalized counts the ranks of a job's run. The first starts the wait for the rest.
func (h *Head) onFinalized(e *wire.Ending) {
	if h.settings.StallReport == 0 || h.usesGo(e.Job) {
		return
	}
	key := [2]uint32{e.Job, e.Run}
	first := h.finalizing[key] == 0
	h.finalizing[key] += len(wire.ParseRanks(e.Ranks))
	someLeft := func() bool { return h.finalizing[key] < h.jobs[e.Job].ranks.Size() }
	notice := func() { h.noticeUnfinalized(e.Job, e.Run) }
	if first {
		h.afterTicks(h.settings.StallReport, someLeft, func() { h.onceIdle(e.Job, anyPause, notice) })
	}
}

func (h *Head) noticeUnfinalized(job, run uint32) {
	h.queryRanks(func(c rankStates) {
		var finalized, running []int
		for _, s := range c.ranks {
			switch {
			case s.Proc.Job != job || s.Run < run:
			case s.Run == run && s.Phase == wire.RankState_RUNNING && !s.Gone:
				running = append(running, int(s.Proc.Rank))
			default:
				finalized = append(finalized, int(s.Proc.Rank))
			}
		}
		for _, n := range h.nodes {
			if n.left {
				finalized = append(finalized, h.jobs[job].ranks.Ranks(n.index)...)
			}
		}
		if len(running) > 0 && len(finalized) > 0 && h.judge.Open() {
			h.tellUser("gompi: " + h.unfinalizedText(job, finalized, running))
		}
	})
}
