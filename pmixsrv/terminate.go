package pmixsrv

import (
	"errors"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/internal/hello"
	"github.com/gompi-hpc/gompi/internal/pmix"
)

const (
	// mismatchGrace is the head's time to name a version mismatch before this server acts alone.
	mismatchGrace = 3 * time.Second
	// reportGrace lets a server's own report reach the user. It travels as a rank's output,
	// which srun stops reading once the tasks are gone, if one of them was killed.
	reportGrace = 500 * time.Millisecond
)

// failWithoutHead ends the local ranks once they need a head that is not there.
// Whoever is best placed tells the user, so that it is said once.
func (s *Server) failWithoutHead() {
	if s.ending {
		return
	}
	if s.head != nil {
		// The head's host sees the head die, and the head sees a node cut off.
		s.terminate(headLostText(s.cfg.NodeName, s.headErr, s.settings.PeerTimeout))
		return
	}
	text := cannotJoinText(s.cfg.NodeName, s.headErr, s.settings.PeerTimeout)
	if _, mismatch := errors.AsType[*hello.MismatchError](s.headErr); mismatch {
		// A second knock tells the head that the mismatch has come to matter.
		go func() { _, _ = s.dialHead() }()
		s.terminateAfter(mismatchGrace, text)
		return
	}
	if s.cfg.Node == 0 || !errors.Is(s.headErr, syscall.ECONNREFUSED) {
		s.host.reporter(s.cfg.Report)(text)
	}
	s.terminateAfter(reportGrace, text)
}

// terminateAfter is terminate with a pause before the kill, in which ranks get no answers.
func (s *Server) terminateAfter(grace time.Duration, text string) {
	s.beginEnding(text)
	after(&s.mu, grace, s.killRanks)
}

// terminate logs why the job has failed, and kills its ranks on this node.
func (s *Server) terminate(text string) {
	s.beginEnding(text)
	s.killRanks()
}

func (s *Server) beginEnding(text string) {
	if s.ending = true; !s.verdictLogged {
		s.verdictLogged = true
		s.log.verdict(text)
	}
}

func (s *Server) killRanks() {
	for _, p := range s.procs {
		if p.client != nil && p.isGo {
			p.client.push(pmix.Event{Code: pmix.EventJobEnding, Source: p.job.proc(p.rank)})
		}
		p.kill()
	}
}
