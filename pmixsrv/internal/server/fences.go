package server

import (
	"time"

	"github.com/gompi-hpc/gompi/pmixsrv/internal/link"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/report"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server/fence"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// The server around package fence, which holds the algorithm.

// Fence enters a fence. With collect, the rank's committed data travels with it.
func (r *Rank) Fence(e fence.Entry, collect bool) {
	if collect {
		e.Data = r.exported
	}
	r.server.startTicks()
	r.server.fences.Enter(r.inFence(), e)
}

// Barrier is a fence over the rank's job that spreads all that PutPair has been given.
func (r *Rank) Barrier(done func(error)) {
	pairs := r.unshared
	r.unshared = nil
	r.Fence(fence.Entry{
		Kind: "barrier", Members: fence.WholeJob(r.job.Job), Pairs: pairs,
		Done: func(_ fence.Result, err error) { done(err) },
	}, false)
}

func (r *Rank) inFence() fence.Rank { return fence.Rank{Job: r.job.ID, Number: r.Number} }

func newFenceTable(s *Server) *fence.Table {
	cfg := fence.Config{Node: s.Config.Node, Nodes: s.step.Nodes, ReportAfter: s.settings.StallReport, AbortAfter: s.settings.StallAbort}
	if s.Config.LocalRanks == 0 { // it counts more nodes than the first ones did, so its ids could meet theirs
		cfg.ContextBase = uint64(s.Config.Node) << 40
	}
	return fence.NewTable(cfg, fenceHost{s})
}

// fenceHost implements fence.Host.
type fenceHost struct{ s *Server }

func (fenceHost) Now() time.Time { return time.Now() }

func (h fenceHost) SendArrive(parent int, m *wire.Fence) {
	h.s.peers.with(parent, func(l *link.Link) {
		if l != nil { // or else its ranks have ended, which the fence will hear of
			l.Send(&wire.Message{Body: &wire.Message_Arrive{Arrive: m}})
		}
	})
}

func (h fenceHost) SendRelease(children []int, m *wire.Fence, sent func()) {
	frame, err := wire.Encode(&wire.Message{Body: &wire.Message_Release{Release: m}})
	unsent := len(children)
	for _, child := range children {
		h.s.peers.with(child, func(l *link.Link) {
			if l != nil {
				l.SendFrame(frame, err)
			}
			unsent--
			if unsent == 0 {
				sent()
			}
		})
	}
}

func (h fenceHost) Completed(f fence.Summary, result *wire.Fence) {
	s := h.s
	for _, part := range f.Members {
		// What a rank committed before the fence must be seen after it.
		j := s.jobs[part.Job.ID]
		j.epoch++
		clear(j.remote)
		j.addPairs(result.EncodedPairs())
	}
	s.store.remember(result.Data)
	s.fencesDone++
	s.summary.onFence()
	level := steplog.Debug2
	if s.fencesDone == 1 {
		level = steplog.Debug
	}
	s.Log.Printf(level, "%s %d of %d ranks done in %v, tree depth %d",
		f.Kind, result.Id.GetSequence()+1, f.Members.Size(), f.Took.Round(10*time.Microsecond), result.Depth)
}

func (h fenceHost) HeldUp(waiter fence.Rank, e *report.Ending, culprits []int) error {
	return h.s.endings.holdUp(h.s.jobs[waiter.Job].ranks[waiter.Number], e, culprits)
}

func (h fenceHost) Slow(m *wire.SlowFence) {
	h.s.head.tell(&wire.Message{Body: &wire.Message_SlowFence{SlowFence: m}})
}

func (h fenceHost) TooManyPairs() { h.s.SetupFailed(tooManyPairsText) }
