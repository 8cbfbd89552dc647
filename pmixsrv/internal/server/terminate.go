package server

import (
	"errors"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/serial"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// failWithoutHead ends the local ranks once they need a head that is not there.
// Whoever is best placed tells the user.
func (s *Server) failWithoutHead() {
	if s.failed {
		return
	}
	if s.head.link != nil {
		// The head's host sees the head die, and the head sees a node cut off.
		s.loseHead(headLostText(s.Config.NodeName, s.head.err, s.settings.PeerTimeout))
		return
	}
	text := cannotJoinText(s.Config.NodeName, s.head.err, s.settings.PeerTimeout)
	if _, mismatch := errors.AsType[*hello.MismatchError](s.head.err); mismatch {
		// A second dial tells the head that the mismatch has come to matter.
		go func() { _, _ = s.head.dial() }()
		s.terminateAfter(grace.VersionMismatch, text)
		return
	}
	if s.Config.NoHead != "" {
		text = "gompi: " + s.Config.NoHead
	}
	s.Log.Report(text) // with no head, a node cannot know whether a rank on any other calls init
	s.terminateAfter(grace.OwnReport, text)
}

// loseHead kills the ranks, unless Slurm is giving them time to save their work. The same
// SIGTERM ends the batch script, and with it srun and the head, perhaps before it has come here.
func (s *Server) loseHead(text string) {
	if s.head.link.Relayed() || !socket.HungUp(s.head.err) {
		s.terminate(text)
		return
	}
	if !s.signalled[syscall.SIGTERM] {
		s.markFailed(text)
		s.sigtermMayCome = true
	}
	s.mu.After(grace.SigtermSkew, func() {
		if s.signalled[syscall.SIGTERM] && s.Config.KillDelay != nil {
			go s.terminateIfSlurmDoesNot(text)
		} else if !s.closed {
			s.terminate(text)
		}
	})
}

// Hold keeps a request that came after the job had failed, in case a late SIGTERM lets the ranks go on.
func (s *Server) Hold(handle func()) {
	if s.sigtermMayCome {
		s.held = append(s.held, handle)
	}
}

// resumeAfterSigterm takes back the failure, now that the head's death turns out to be Slurm's doing.
func (s *Server) resumeAfterSigterm() {
	held := s.held
	s.held = nil
	s.sigtermMayCome, s.failed, s.killing = false, false, false
	s.startTicks()
	for _, handle := range held {
		handle()
	}
}

// terminateIfSlurmDoesNot blocks. It waits before it asks, so that the nodes of a job
// that Slurm does kill seldom ask at all.
func (s *Server) terminateIfSlurmDoesNot(text string) {
	serial.WaitFor(s.ctx.Done(), grace.DefaultKillWait)
	if s.ctx.Err() != nil {
		return
	}
	serial.WaitFor(s.ctx.Done(), s.Config.KillDelay())
	s.mu.Do(func() {
		if !s.closed {
			s.Log.Report(text)
			s.terminateAfter(grace.OwnReport, text)
		}
	})
}

// terminateAfter is terminate with a pause before the kill, in which ranks get no answers.
func (s *Server) terminateAfter(pause time.Duration, text string) {
	s.markFailed(text)
	s.mu.After(pause, s.killRanks)
}

// terminate logs why the job has failed, and kills its ranks on this node.
func (s *Server) terminate(text string) {
	s.markFailed(text)
	s.killRanks()
}

func (s *Server) markFailed(text string) {
	s.failed = true
	s.sigtermMayCome = false
	if !s.killing {
		s.killing = true
		s.Log.Always(text)
		s.summary.onFailure(text)
	}
}

func (s *Server) killRanks() {
	for _, r := range s.ranks {
		r.announceJobEnding()
		r.kill()
	}
}

// Fail ends the job for a reason that only the host knows. The reason is a whole clause
// that names the node, with no "gompi: " prefix.
func (s *Server) Fail(reason string) {
	serial.WaitFor(s.head.joined, grace.ServerClose)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.head.raise(&wire.Fault{Kind: wire.Fault_NODE_LOST, Text: steplog.Printable(reason), ExitCode: 1})
	if s.head.link == nil || s.head.link.Lost() {
		text := "gompi: " + steplog.Printable(reason)
		if !s.failed {
			s.Log.Report(text)
		}
		s.terminateAfter(grace.OwnReport, text)
	}
}

// announceJobEnding tells a Go rank to leave both the ending and the explaining to its launcher.
func (r *Rank) announceJobEnding() {
	if r.client != nil && r.isGo {
		r.client.Push(pmix.Event{Code: pmix.EventJobEnding, Source: r.job.Proc(r.Number)})
	}
}
