package pmixsrv

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// A rank's death shows in three ways, in any order: its connection ends, its process exits, and
// its status becomes known. The server waits a little for all three, so as to name the cause.
const (
	deathPoll = 10 * time.Millisecond
	// A rank's last words may still be unread, or a child may hold its connection open.
	drainPolls = 100
	// A script may go on after its MPI program has died, and then no status ever comes.
	statusPolls = 20
)

// Signalled says that sig was sent to the whole job, so that ranks dying of it are no fault,
// unless they leave others waiting.
func (s *Server) Signalled(sig syscall.Signal) {
	s.locked(func() {
		if !s.signalled[sig] {
			s.signalled[sig] = true
			s.tellHead(&wire.Message{Body: &wire.Message_Signalled{Signalled: &wire.Signalled{Signal: uint32(sig)}}})
		}
	})
}

func (p *proc) disconnected() {
	p.connected = false
	p.suspect()
}

func (p *proc) noteExit() {
	if !p.exited {
		p.exited = true
		close(p.exitSeen)
	}
	p.suspect()
}

func (p *proc) suspect() {
	if p.gone || p.server.closed {
		return
	}
	if p.phase != wire.RankState_RUNNING || p.excused || p.server.ending {
		if p.exited {
			p.settle()
		}
		return
	}
	if p.suspectSince.IsZero() {
		p.suspectSince, p.polls = time.Now(), 0
		p.pollDeath()
	} else if p.findStatus(); p.exited && p.statusKnown && !p.connected {
		p.settle()
	}
}

// inquest reports at once the deaths that a busy node has not yet got round to.
func (s *Server) inquest() {
	for _, p := range s.procs {
		var dead bool
		if p.withPidfd(func(fd int) { dead = hasExited(uintptr(fd)) }); dead {
			p.noteExit()
		}
		if p.findStatus(); p.exited && (!p.connected || p.statusKnown && p.status.Signaled()) {
			p.settle()
		}
	}
	s.sendNews()
}

func (p *proc) pollDeath() {
	p.findStatus()
	limit := statusPolls
	if p.connected {
		limit = drainPolls
	}
	switch p.polls++; {
	case p.gone:
	case p.phase == wire.RankState_RUNNING && p.polls <= limit && (p.connected || !p.statusKnown):
		after(&p.server.mu, deathPoll, p.pollDeath)
	case p.exited:
		p.settle()
	default:
		p.fail()
	}
}

// fail accounts for a run that ended without finalize.
func (p *proc) fail() {
	s := p.server
	if p.excused || p.cancelled || p.phase != wire.RankState_RUNNING {
		return
	}
	p.excused = true
	e := p.ending(wire.Ending_FAILED)
	if e.Survivable = p.survives; e.Survivable || e.Expected {
		if !e.Expected {
			p.logf(trouble, "%s", e.Cause)
		}
		s.noteEnding(p, e)
		return
	}
	fault := &wire.Fault{Kind: faultKind(e), Job: p.job.id, Ranks: fmt.Sprint(p.rank), Text: e.Cause, ExitCode: e.ExitCode}
	if p.statusKnown && p.status.Signaled() {
		fault.Signal = uint32(p.status.Signal())
	}
	if !p.suspectSince.IsZero() {
		fault.AgeMs = uint32(time.Since(p.suspectSince).Milliseconds())
	}
	s.raise(fault)
}

func faultKind(e *wire.Ending) wire.Fault_Kind {
	if e.ExitCode == 128+int32(syscall.SIGKILL) {
		return wire.Fault_KILLED
	}
	return wire.Fault_DIED
}

func (p *proc) ending(how wire.Ending_How) *wire.Ending {
	s := p.server
	p.findStatus()
	e := &wire.Ending{How: how, ExitCode: 1}
	killed := p.statusKnown && p.status.Signaled()
	switch {
	case killed:
		e.ExitCode, e.Expected = 128+int32(p.status.Signal()), s.signalled[p.status.Signal()]
	case p.statusKnown:
		// A handler of the job's signal may simply exit.
		e.ExitCode, e.Expected = int32(max(p.status.ExitStatus(), 1)), s.toldToStop()
	default:
		e.Expected = s.toldToStop()
	}
	maybeOOM := !p.statusKnown || e.ExitCode == 128+int32(syscall.SIGKILL)
	e.Cause = deathText(&p.process, how == wire.Ending_FAILED, maybeOOM && s.oomKills() > 0)
	return e
}

func (s *Server) toldToStop() bool {
	return s.signalled[syscall.SIGTERM] || s.signalled[syscall.SIGINT] || s.signalled[syscall.SIGHUP]
}

// settle accounts for a rank that is gone for good.
func (p *proc) settle() {
	s := p.server
	if p.gone {
		return
	}
	switch p.phase {
	case wire.RankState_NOT_STARTED:
		s.noteEnding(p, p.ending(wire.Ending_NEVER_STARTED))
	case wire.RankState_FINALIZED:
		s.noteEnding(p, &wire.Ending{How: wire.Ending_EXITED, Cause: finishedText})
	default:
		p.fail()
	}
	p.gone = true
	p.release()
	p.wakeReaders()
	if len(s.whenIdle) > 0 && !s.hasSpawnedRanks() {
		for _, resume := range s.whenIdle {
			resume()
		}
		s.whenIdle = nil
	}
	if p.job.id == 0 || p.launched {
		if s.remaining--; s.remaining == 0 {
			s.log.printf(debug, "last rank exited after %v", since(s.began))
			close(s.done)
		}
	}
}

func (s *Server) hasSpawnedRanks() bool {
	return slices.ContainsFunc(s.procs, func(p *proc) bool { return p.launched && !p.gone })
}
