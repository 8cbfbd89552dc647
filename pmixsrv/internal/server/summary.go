package server

import (
	"fmt"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// stopSignals are those with which a step is ended on purpose.
var stopSignals = []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGKILL}

// summary is a server's part in the step's summary. Every server tells the head how its ranks start
// and end. The one that keeps the summary also tells its host, at each change, what to write if
// the server were killed now.
type summary struct {
	server  *Server
	keeps   bool
	leaving bool
	inits   int
	badEnd  wire.Summary // the first on this node
	unseen  wire.Summary // names a rank whose exit status was missed, if none ended badly
	failure string       // why the job is being ended
	known   wire.Summary // from the head
}

func (u *summary) wanted() bool { return u.server.Config.Summarize != nil }

func (u *summary) tell(topic string, payload []byte) {
	if u.wanted() {
		u.server.head.tell(wire.ServiceMessage(topic, payload))
	}
}

func (u *summary) start() {
	u.keeps = u.server.Config.WantSummary && u.server.Config.Node == 0
	u.publish()
}

func (u *summary) onJoined() {
	if u.keeps {
		u.tell(wire.SummaryBegin, nil)
	}
}

func (u *summary) onInit(r *Rank) {
	if r.job.ID != 0 || r.run != 1 {
		return
	}
	u.inits++
	if u.inits == u.server.Config.LocalRanks {
		u.tell(wire.SummaryInit, nil)
	}
}

// onFence ends the start-up of another MPI, whose ranks exchange their addresses in the first fence.
func (u *summary) onFence() {
	s := u.server
	if s.Config.WantSummary && s.Config.Node == 0 && s.fencesDone == 1 && s.monitoring {
		u.tell(wire.SummaryExchanged, nil)
	}
}

// onExit notes the node's first rank to end badly. One whose status is not known waits until the
// server leaves, since another may show that the step was killed.
func (u *summary) onExit(r *Rank) {
	if !u.wanted() || u.badEnd.Outcome != "" || r.cancelled {
		return
	}
	if !r.gone {
		r.findStatus()
	}
	if r.Running() && r.connected && !r.gone && !u.leaving && !r.status.Signaled() {
		return // its finalize may be unread, since a Go rank does not wait for the answer
	}
	if r.statusKnown && r.status != 0 || u.leaving && r.Running() {
		u.badEnd = r.summarizeEnd()
		u.tell(wire.SummaryEnd, u.badEnd.Encode())
		u.publish()
	}
}

func (r *Rank) summarizeEnd() wire.Summary {
	signalled := r.statusKnown && r.status.Signaled()
	cause := fmt.Sprintf("exited with status %d", r.status.ExitStatus())
	if signalled || r.Running() {
		cause = r.describeEnd(wire.Ending_FAILED).Cause
	}
	outcome := wire.OutcomeFailed
	if signalled && slices.Contains(stopSignals, r.status.Signal()) && cause != wire.OutOfMemory && !r.survives {
		outcome = wire.OutcomeKilled
	}
	return wire.Summary{Outcome: outcome, Cause: fmt.Sprintf("%v on %s %s", r, r.server.Config.NodeName, cause)}
}

// noteUnseenStatus keeps the step from reading as ok if a rank may have failed unseen.
func (u *summary) noteUnseenStatus() {
	s := u.server
	i := slices.IndexFunc(s.ranks, func(r *Rank) bool { return r.job.ID == 0 && !r.statusKnown })
	if i < 0 || u.badEnd.Outcome != "" {
		return
	}
	cause := fmt.Sprintf("the exit status of %v on %s was not seen; the SPANK plugin passes it on", s.ranks[i], s.Config.NodeName)
	u.unseen = wire.Summary{Outcome: wire.OutcomeUnknown, Cause: cause}
	u.tell(wire.SummaryEnd, u.unseen.Encode())
}

// onFailure takes the message that the user gets.
func (u *summary) onFailure(text string) {
	headline, _, _ := strings.Cut(text, "\n")
	u.failure = strings.TrimPrefix(headline, "gompi: ")
	u.publish()
}

// keep takes a summary from the head, unless it is too late to become its keeper.
func (u *summary) keep(m *wire.Service) *wire.Reply {
	switch {
	case m.Topic != wire.SummaryKeep || !u.wanted():
		return wire.UnknownRequest()
	case u.leaving && !u.keeps:
		return wire.Refusal(pmix.StatusNotFound, "this node is leaving")
	}
	u.keeps, u.known = true, wire.DecodeSummary(m.Payload)
	u.publish()
	return &wire.Reply{}
}

// leave returns a channel that is closed once the summary is complete, or is another node's.
func (u *summary) leave() <-chan struct{} {
	settled := make(chan struct{})
	u.leaving = true
	for _, r := range u.server.ranks {
		u.onExit(r)
	}
	u.noteUnseenStatus()
	if !u.keeps {
		close(settled)
		return settled
	}
	u.publish()
	u.server.head.ask(wire.ServiceMessage(wire.SummaryLeave, nil), func(r *wire.Reply) {
		defer close(settled)
		switch {
		case r.Status != 0:
		case len(r.Payload) == 0:
			u.keeps = false
			u.server.Config.Summarize(nil)
		default:
			u.known = wire.DecodeSummary(r.Payload)
			u.publish()
		}
	})
	return settled
}

func (u *summary) publish() {
	if !u.keeps {
		return
	}
	now := u.known
	now.Outcome, now.Cause = u.outcome()
	signalled := func(sig syscall.Signal) bool { return u.server.signalled[sig] }
	if i := slices.IndexFunc(stopSignals, signalled); i >= 0 && now.Outcome != wire.OutcomeOK {
		now.Outcome, now.Cause = wire.OutcomeKilled, "the step was sent "+unix.SignalName(stopSignals[i])
	}
	u.server.Config.Summarize(&now)
}

func (u *summary) outcome() (_ wire.Outcome, cause string) {
	s := u.server
	switch {
	case s.killing:
		return wire.OutcomeFailed, u.failure
	case u.known.Outcome != "":
		return u.known.Outcome, u.known.Cause
	case u.badEnd.Outcome != "":
		return u.badEnd.Outcome, u.badEnd.Cause
	case !u.leaving:
		return wire.OutcomeKilled, "gompid on " + s.Config.NodeName + " was killed, with the step or alone"
	case u.unseen.Outcome != "":
		return u.unseen.Outcome, u.unseen.Cause
	case s.Config.LocalRanks == s.Config.JobSize:
		return wire.OutcomeOK, ""
	}
	return wire.OutcomeUnknown, "the head did not say how the ranks on other nodes ended"
}
