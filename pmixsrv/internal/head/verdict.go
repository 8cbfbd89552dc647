package head

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/head/blame"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/report"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/serial"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// The choice of the fault is in package blame. This file shows it the step, and carries out its verdict.

type wallClock struct{ *serial.Lock }

func (wallClock) Now() time.Time { return time.Now() }

// judgedStep implements blame.Step.
type judgedStep struct{ h *Head }

func (s judgedStep) Nodes() blame.Nodes {
	h := s.h
	// Slurm kills one process at a time, so a server may see its ranks die, and leave, before its own turn.
	leftRanks := slices.ContainsFunc(h.nodes, func(n *node) bool { return n.left && n.live > 0 && !n.killed })
	return blame.Nodes{Count: len(h.nodes), SomeDied: len(h.lostNodes(true)) > 0, AllGone: h.goneNodes == len(h.nodes) && !leftRanks}
}

func (s judgedStep) QueryFaults(done func()) {
	query := &wire.Message{Body: &wire.Message_FaultQuery{FaultQuery: &wire.FaultQuery{}}}
	s.h.ask(s.h.present(), query, grace.FaultQuery, func(map[*node]*wire.Reply) { done() })
}

func (s judgedStep) Excuse(e *wire.Ending) { s.h.onEnding(e) }

func (s judgedStep) Survived(f *report.Fault) {
	s.h.log.Report(survivedText(s.h.faultText(f)))
	s.h.exitCode = cmp.Or(s.h.exitCode, int(f.ExitCode))
}

func (s judgedStep) Blame(f *report.Fault) { s.h.terminate(s.h.faultText(f), int(f.ExitCode)) }

// Cancel says that the job is being ended on purpose: no fault is reported from now on.
func (h *Head) Cancel() { h.mu.Do(h.judge.Close) }

// Fail ends the job for a reason that only the host knows, such as a time limit.
// The reason has no "gompi: " prefix.
func (h *Head) Fail(reason string, exitCode int) {
	h.mu.Do(func() { h.terminate(steplog.Printable(reason), exitCode) })
}

// raiseNodeFailure leaves the text of a loss open, so that nodes lost together are named together.
func (h *Head) raiseNodeFailure(n *node) {
	if mismatch, ok := errors.AsType[*hello.MismatchError](n.failure); ok {
		h.judge.Fault(&wire.Fault{Text: mismatch.Error(), ExitCode: 1})
	} else {
		h.judge.Fault(&wire.Fault{Kind: wire.Fault_NODE_LOST, ExitCode: 1})
	}
}

// lostNodes lists the nodes whose servers died, or else those that are cut off.
func (h *Head) lostNodes(died bool) []*node {
	return slices.DeleteFunc(slices.Clone(h.nodes), func(n *node) bool {
		return n.link == nil || n.failure == nil || socket.HungUp(n.failure) != died
	})
}

// terminate tells the user, has the servers log the verdict and clear their nodes,
// and only then lets the host kill the servers themselves.
func (h *Head) terminate(cause string, exitCode int) {
	if !h.judge.Open() {
		return
	}
	h.showRefusals()
	headline, details, more := strings.Cut(cause, "\n")
	text := verdictText(headline, h.cfg.Job.Label)
	if more {
		text += "\n" + details
	}
	h.exitCode = exitCode
	h.termination = &wire.Message{Body: &wire.Message_Terminate{Terminate: &wire.Terminate{Text: text}}}
	h.log.Report(text)
	h.ask(h.joinedNodes(), h.termination, grace.Termination, func(map[*node]*wire.Reply) {
		noServer := slices.ContainsFunc(h.nodes, func(n *node) bool { return n.failure != nil && n.link != nil })
		h.log.Calls.Post(func() {
			defer close(h.terminated)
			if h.cfg.Kill != nil {
				h.cfg.Kill(exitCode, noServer)
			}
		})
	})
	h.judge.Close()
}
