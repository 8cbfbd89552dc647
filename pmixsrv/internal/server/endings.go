package server

import (
	"fmt"
	"slices"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/report"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// endings are the ends of ranks anywhere in the step, as the head has passed them on. An end is a
// fault only if it holds up another rank, which each server decides for its own ranks.
type endings struct {
	server *Server
	all    []*report.Ending
}

func (es *endings) add(m *wire.Ending) {
	s := es.server
	if s.jobs[m.Job] == nil {
		return
	}
	e := &report.Ending{Ending: m}
	es.all = append(es.all, e)
	s.fences.Ended(e)
	for _, r := range s.ranks {
		r.announceEnding(e)
	}
	s.startTicks()
}

// announceEnding tells a rank that has asked to survive failures.
func (r *Rank) announceEnding(e *report.Ending) {
	s := r.server
	if r.client != nil && r.survives && e.How != wire.Ending_EXITED {
		r.client.Push(pmix.RanksEvent(pmix.EventRanksFailed, s.jobs[e.Job].Name, e.Ranks, s.endings.describe(e, e.List())))
	}
}

func (es *endings) describe(e *report.Ending, ranks []int) string {
	j := es.server.jobs[e.Job]
	return report.Subject(j.ID, j.Name, j.Ranks, es.server.step.NodeName, ranks) + " " + e.Cause
}

// holdUp acts on a rank that cannot go on because of an ending. A rank that survives failures gets an
// error. Any other is reported, and left waiting for the job to end, so that it adds no message of its own.
func (es *endings) holdUp(r *Rank, e *report.Ending, culprits []int) error {
	if r.survives {
		return wire.Refuse(pmix.StatusProcAborted, "%s", es.describe(e, culprits))
	}
	excused := e.Expected && e.Age < grace.JobSignal
	if !r.heldUp && !excused {
		r.heldUp = true
		es.server.head.raise(&wire.Fault{
			Kind: e.FaultKind(), Job: e.Job, Ranks: rankset.Format(culprits), Text: e.Cause, ExitCode: max(e.ExitCode, 1),
			AgeMs: uint32(e.Age.Milliseconds()), WaitersJob: r.job.ID, Waiters: fmt.Sprint(r.Number),
		})
	}
	return nil
}

// tick lets one grace.Tick pass, and finds the ranks that are held up outside any fence or get.
// It reports whether a rank may yet turn out to be.
func (es *endings) tick() (undecided bool) {
	for _, r := range es.server.ranks {
		r.running += grace.Tick
	}
	for _, e := range es.all {
		e.Age += grace.Tick
		if e.How == wire.Ending_EXITED {
			continue
		}
		for _, r := range es.server.ranks {
			if !r.Running() || !r.connected || r.survives || r.heldUp {
				continue
			}
			undecided = true
			if r.running >= grace.NeedsPeers && r.needs(e) {
				_ = es.holdUp(r, e, e.List()) // only a survivor gets an error
			}
		}
	}
	return undecided
}

func (r *Rank) needs(e *report.Ending) bool {
	ownJob := e.Job == r.job.ID
	spawnedIt := r.server.localRank(r.server.jobs[e.Job].Parent) == r
	return e.How == wire.Ending_FAILED ||
		ownJob && (r.isGo || slices.Contains(r.requests, NodeAttributeWait)) ||
		spawnedIt && slices.Contains(r.requests, lookupWait)
}
