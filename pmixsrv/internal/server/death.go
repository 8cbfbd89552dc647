package server

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// A rank's death shows in three ways, in any order: its connection ends, its process exits, and
// its status becomes known. The server waits a little for all three, so as to name the cause.
const (
	deathPoll = 10 * time.Millisecond
	// The waits are counted in polls, so that time spent suspended does not count.
	drainPolls  = int(grace.ConnectionEnd / deathPoll)
	statusPolls = int(grace.ExitStatus / deathPoll)
)

// Signalled says that sig was sent to the whole job, so that ranks dying of it are no fault,
// unless they leave others waiting.
func (s *Server) Signalled(sig syscall.Signal) {
	s.mu.Do(func() {
		if s.closed {
			return
		}
		if !s.signalled[sig] {
			s.signalled[sig] = true
			s.head.tellSignal(sig)
			s.summary.publish()
		}
		if sig != syscall.SIGTERM {
			return
		}
		if s.sigtermMayCome {
			s.resumeAfterSigterm()
		}
		// This keeps Go ranks from ending the job themselves when the first of them exits. The head does.
		for _, r := range s.ranks {
			r.announceJobEnding()
		}
	})
}

// Disconnected says that a connection of the rank has ended. client is what Init was given for it.
func (r *Rank) Disconnected(client Client) {
	if r.client == client {
		r.client, r.connected = nil, false
		r.checkDeath()
	}
}

func (r *Rank) noteExit() {
	if !r.exited {
		r.exited = true
		close(r.exitSeen)
	}
	r.checkDeath()
}

// checkDeath runs at each sign of a death. The first starts the wait for the others.
func (r *Rank) checkDeath() {
	if r.gone || r.server.closed {
		return
	}
	if r.phase != wire.RankState_RUNNING || r.accounted || r.server.failed {
		if r.exited {
			r.markGone()
		}
		return
	}
	if r.dyingSince.IsZero() {
		r.dyingSince, r.polls = time.Now(), 0
		r.pollDeath()
		return
	}
	r.findStatus()
	if r.exited && r.statusKnown && !r.connected {
		r.markGone()
	}
}

// reportDeathsNow reports at once the deaths that a busy node has not yet got round to, and those
// whose connection a child holds open. The head is about to choose a fault, and would blame a peer.
func (s *Server) reportDeathsNow() {
	for _, r := range s.ranks {
		if r.watched != nil && r.watched.Exited() {
			r.noteExit()
		}
		r.findStatus()
		killed := r.statusKnown && r.status.Signaled()
		if r.exited && (!r.connected || killed || time.Since(r.dyingSince) >= grace.LastMessage) {
			r.markGone()
		}
	}
	s.head.flush()
}

func (r *Rank) pollDeath() {
	r.findStatus()
	limit := statusPolls
	if r.connected {
		limit = drainPolls
	}
	r.polls++
	switch {
	case r.gone:
	case r.phase == wire.RankState_RUNNING && r.polls <= limit && (r.connected || !r.statusKnown):
		r.server.mu.After(deathPoll, r.pollDeath)
	case r.exited:
		r.markGone()
	default:
		r.reportDeath()
	}
}

// reportDeath accounts for a run that ended without finalize.
func (r *Rank) reportDeath() {
	s := r.server
	if r.accounted || r.cancelled || r.phase != wire.RankState_RUNNING {
		return
	}
	r.accounted = true
	r.findEarlyStatus()
	e := r.describeEnd(wire.Ending_FAILED)
	e.Survivable = r.survives
	if e.Survivable || e.Expected {
		if !e.Expected {
			r.Logf(steplog.Trouble, "%s", e.Cause)
		}
		r.reportEnding(e)
		return
	}
	fault := &wire.Fault{Kind: e.FaultKind(), Job: r.job.ID, Ranks: fmt.Sprint(r.Number), Text: e.Cause, ExitCode: e.ExitCode}
	if r.statusKnown && r.status.Signaled() {
		fault.Signal = uint32(r.status.Signal())
	}
	if !r.dyingSince.IsZero() {
		fault.AgeMs = uint32(time.Since(r.dyingSince).Milliseconds())
	}
	s.head.raise(fault)
}

func (r *Rank) describeEnd(how wire.Ending_How) *wire.Ending {
	s := r.server
	r.findStatus()
	e := &wire.Ending{How: how, ExitCode: 1}
	killed := r.statusKnown && r.status.Signaled()
	switch {
	case killed:
		e.ExitCode, e.Expected = 128+int32(r.status.Signal()), s.signalled[r.status.Signal()]
	case r.statusKnown:
		// A handler of the job's signal may simply exit.
		e.ExitCode, e.Expected = int32(max(r.status.ExitStatus(), 1)), s.jobToldToStop()
	default:
		e.Expected = s.jobToldToStop()
	}
	maybeOOM := !r.statusKnown || e.ExitCode == 128+int32(syscall.SIGKILL)
	e.Cause = deathText(&r.process, how == wire.Ending_FAILED, maybeOOM && s.oomKills() > 0)
	return e
}

func (s *Server) jobToldToStop() bool {
	return s.signalled[syscall.SIGTERM] || s.signalled[syscall.SIGINT] || s.signalled[syscall.SIGHUP]
}

// markGone accounts for a rank that is gone for good.
func (r *Rank) markGone() {
	s := r.server
	if r.gone {
		return
	}
	switch r.phase {
	case wire.RankState_NOT_STARTED:
		r.reportEnding(r.describeEnd(wire.Ending_NEVER_STARTED))
		r.explainFailedInit()
	case wire.RankState_FINALIZED:
		r.reportEnding(&wire.Ending{How: wire.Ending_EXITED, Cause: finishedText})
	default:
		r.reportDeath()
	}
	s.summary.onExit(r)
	r.gone = true
	r.freeResources()
	r.wakeReaders()
	if len(s.afterSpawned) > 0 && !s.hasSpawnedRanks() {
		for _, resume := range s.afterSpawned {
			resume()
		}
		s.afterSpawned = nil
	}
	if r.job.ID == 0 || r.launched {
		s.remaining--
		s.endIfEmpty()
	}
}

func (s *Server) endIfEmpty() {
	if s.remaining == 0 && !s.ended {
		s.Log.Printf(steplog.Debug, "last rank exited after %v", steplog.Since(s.began))
		s.ended = true
		close(s.done)
	}
}

func (s *Server) hasSpawnedRanks() bool {
	return slices.ContainsFunc(s.ranks, func(r *Rank) bool { return r.launched && !r.gone })
}

// reportEnding sends an ending through the head to every active server, this one included.
func (r *Rank) reportEnding(e *wire.Ending) {
	if r.cancelled {
		return
	}
	e.Job = r.job.ID
	e.Ranks = fmt.Sprint(r.Number)
	e.Run = r.run
	if e.How == wire.Ending_EXITED {
		e.NextFences = r.server.fences.NextFences(r.inFence())
	}
	r.server.head.reportEnding(e)
}
