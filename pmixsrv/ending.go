package pmixsrv

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/internal/pmix"
	"github.com/gompi-hpc/gompi/internal/rankset"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// A rank's end is a fault only if it holds up another rank, which may be on any node. So every
// ending goes through the head to each active server, which judges it for its own ranks.
const (
	newsDelay = 2 * time.Millisecond // lets ranks that end together share a message
	// A Go rank enters no fence at init, so it is taken to need its peers once it has run this long.
	neverStartedGrace = time.Second
	// After a signal to the whole job, ranks have this long to follow the first that dies of it.
	signalGrace = 3 * time.Second
)

type ending struct {
	*wire.Ending
	ranks []int // a server reads them only if they matter, as there may be a million
	age   time.Duration
}

func (e *ending) list() []int {
	if e.ranks == nil {
		e.ranks = parseRanks(e.Ranks)
	}
	return e.ranks
}

// dooms reports whether a fence that includes one of the ranks can never complete.
// A rank that entered it and then exited has done its part.
func (e *ending) dooms(id fenceID) bool {
	return e.How != wire.Ending_EXITED || !slices.ContainsFunc(e.NextFences, func(next *wire.FenceID) bool {
		return next.Signature == id.signature && next.Sequence > id.sequence
	})
}

func (s *Server) noteEnding(p *proc, e *wire.Ending) {
	if p.cancelled {
		return
	}
	e.Job, e.Ranks, e.Run = p.job.id, fmt.Sprint(p.rank), p.run
	if e.How == wire.Ending_EXITED {
		for signature, count := range p.fenceCounts {
			e.NextFences = append(e.NextFences, fenceID{signature, count}.wire())
		}
		slices.SortFunc(e.NextFences, func(a, b *wire.FenceID) int { return cmp.Compare(a.Signature, b.Signature) })
	}
	s.scheduleNews()
	s.news.addEnding(e)
}

// raise tells the head of a fault, which ends the job.
func (s *Server) raise(f *wire.Fault) {
	s.scheduleNews()
	s.news.addFault(f)
}

func (s *Server) scheduleNews() {
	if s.news.empty() {
		after(&s.mu, newsDelay, s.sendNews)
	}
}

func (s *Server) sendNews() {
	if s.head == nil {
		return
	}
	if !s.ending {
		for _, m := range s.news.messages() {
			s.head.send(m)
		}
	}
	s.news = digest{}
}

func (s *Server) learnEnding(m *wire.Ending) {
	if s.jobs[m.Job] == nil {
		return
	}
	e := &ending{Ending: m}
	s.endings = append(s.endings, e)
	for _, p := range s.procs {
		p.announceEnding(e)
	}
	s.startClock()
}

func (p *proc) announceEnding(e *ending) {
	if s := p.server; p.client != nil && p.survives && e.How != wire.Ending_EXITED {
		p.client.push(pmix.RanksEvent(pmix.EventRanksFailed, s.jobs[e.Job].name, e.Ranks, s.describeEnding(e, e.list())))
	}
}

func (s *Server) describeEnding(e *ending, ranks []int) string {
	j := s.jobs[e.Job]
	return subject(j.id, j.name, j.ranks, s.nodeName, ranks) + " " + e.Cause
}

// heldUp acts on a rank that cannot go on because of an ending. It reports whether the rank wants
// an error. Any other is left waiting for the job to end, so that it adds no message of its own.
func (s *Server) heldUp(p *proc, e *ending, culprits []int) (wantsError bool) {
	if p.survives || p.blocked || e.Expected && e.age < signalGrace {
		return p.survives
	}
	p.blocked = true
	s.raise(&wire.Fault{
		Kind: faultKind(e.Ending), Job: e.Job, Ranks: rankset.Format(culprits), Text: e.Cause, ExitCode: max(e.ExitCode, 1),
		AgeMs: uint32(e.age.Milliseconds()), WaitersJob: p.job.id, Waiters: fmt.Sprint(p.rank),
	})
	return false
}

// ageEndings finds the ranks that are held up outside any fence or get.
// It runs at each tick of the clock, and reports whether it needs another.
func (s *Server) ageEndings() (undecided bool) {
	for _, p := range s.procs {
		p.running += tick
	}
	for _, e := range s.endings {
		if e.age += tick; e.How == wire.Ending_EXITED {
			continue
		}
		for _, p := range s.procs {
			if p.phase != wire.RankState_RUNNING || !p.connected || p.survives || p.blocked {
				continue
			}
			undecided = true
			if p.running >= neverStartedGrace && p.needs(e) {
				s.heldUp(p, e, e.list())
			}
		}
	}
	return undecided
}

func (p *proc) needs(e *ending) bool {
	ownJob, spawnedIt := e.Job == p.job.id, p.server.localProc(p.server.jobs[e.Job].parent) == p
	return e.How == wire.Ending_FAILED ||
		ownJob && (p.isGo || slices.Contains(p.requests, nodeRequest)) ||
		spawnedIt && slices.Contains(p.requests, lookupRequest)
}
