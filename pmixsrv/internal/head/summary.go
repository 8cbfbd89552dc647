package head

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

const unheardText = "some nodes did not say how their ranks ended"

// summarizer gathers the step's summary. The head can be killed with its step, so one node at a
// time keeps a copy, which that node's host writes when the server is gone. A keeper that leaves
// early hands the copy on, since the step may yet fail.
type summarizer struct {
	head    *Head
	summary wire.Summary
	inits   int // nodes whose ranks have all called init

	keeper  *node             // nil if no summary is wanted
	release func(*wire.Reply) // lets the keeper leave; nil unless it waits to
	asking  bool              // another node has been asked to be the keeper
	refused map[*node]bool
	doubt   string // why the step is not known to be ok, though no rank was seen to fail
}

func (h *Head) startSummary() {
	s := &h.summarizer
	s.head, s.refused = h, map[*node]bool{}
	for topic, handle := range map[string]func(payload []byte){
		wire.SummaryBegin:     func([]byte) { s.onBegin() },
		wire.SummaryInit:      func([]byte) { s.onInit() },
		wire.SummaryExchanged: func([]byte) { s.noteStartup() },
		wire.SummaryEnd:       s.onEnd,
	} {
		h.services[topic] = func(payload []byte, _ func(*wire.Reply)) { handle(payload) }
	}
	h.services[wire.SummaryLeave] = func(_ []byte, reply func(*wire.Reply)) {
		s.release = reply
		s.handOver()
	}
}

func (s *summarizer) onBegin() {
	s.keeper = s.head.nodes[0]
	s.update()
}

func (s *summarizer) onInit() {
	s.inits++
	if s.inits == len(s.head.nodes) {
		s.summary.Library = cmp.Or(s.summary.Library, "other")
		s.noteStartup()
	}
}

func (s *summarizer) noteStartup() {
	s.summary.Startup = time.Since(s.head.began)
	s.update()
}

// noteLibrary keeps the first library, and prefers a report of it that gives the release.
func (s *summarizer) noteLibrary(l *wire.Library) {
	if s.summary.Release != "" {
		return
	}
	s.summary.Library, s.summary.Release = l.Family, l.Version
	switch {
	case l.Family == "gompi": // its Version is empty, so that releases can share a job
		_, _ = fmt.Sscanf(l.Description, "gompi %s", &s.summary.Release)
	case l.Family == "PMI" && l.Version != "":
		s.summary.Library, s.summary.Release = "MPICH family", "so."+l.Version
	case l.Family == "PMI":
		s.summary.Library = "other"
	}
	s.update()
}

func (s *summarizer) onEnd(payload []byte) {
	end := wire.DecodeSummary(payload)
	switch {
	case end.Outcome == wire.OutcomeUnknown: // another node may yet see a failure
		s.doubt = cmp.Or(s.doubt, end.Cause)
	case s.summary.Outcome == "":
		s.summary.Outcome, s.summary.Cause = end.Outcome, end.Cause
		s.update()
	}
}

func (s *summarizer) message() *wire.Message {
	return wire.ServiceMessage(wire.SummaryKeep, s.summary.Encode())
}

func (s *summarizer) update() {
	if s.keeper != nil {
		s.keeper.link.Send(s.message())
	}
}

// handOver lets a keeper leave, if it waits to. A verdict that is on its way reaches it first.
func (s *summarizer) handOver() {
	if s.release != nil {
		s.head.judge.AfterVerdict(s.findKeeper)
	}
}

func (s *summarizer) findKeeper() {
	h := s.head
	if s.release == nil || s.asking || s.keeper == nil || s.keeper.link.Lost() {
		return
	}
	others := slices.DeleteFunc(h.present(), func(n *node) bool { return n == s.keeper || s.refused[n] })
	switch {
	case s.summary.Outcome != "" || !h.judge.Open():
		s.conclude(wire.OutcomeUnknown, unheardText) // a keeper that has had a verdict prefers that
	case slices.ContainsFunc(h.nodes, func(n *node) bool { return n.link != nil && n.failure != nil }):
		s.conclude(wire.OutcomeKilled, h.lostNodesText())
	case len(others) > 0:
		s.ask(others[0])
	case h.joined < len(h.nodes): // each that joins calls handOver
	case s.doubt != "":
		s.conclude(wire.OutcomeUnknown, s.doubt)
	default:
		s.conclude(wire.OutcomeOK, "")
	}
}

func (s *summarizer) ask(n *node) {
	s.asking = true
	n.link.Call(s.message(), func(r *wire.Reply) {
		s.asking = false
		if r.Status == 0 {
			s.passTo(n, &wire.Reply{})
			return
		}
		s.refused[n] = true
		ranksEnded := pmix.Status(r.Status) == pmix.StatusNotFound || n.left
		if !ranksEnded {
			s.doubt = unheardText
		}
		s.handOver()
	})
}

// conclude leaves the summary with its keeper for good. An earlier outcome stands.
func (s *summarizer) conclude(outcome wire.Outcome, cause string) {
	if s.summary.Outcome == "" {
		s.summary.Outcome, s.summary.Cause = outcome, cause
	}
	s.passTo(nil, &wire.Reply{Payload: s.summary.Encode()})
}

func (s *summarizer) passTo(next *node, answer *wire.Reply) {
	s.release(answer)
	s.keeper, s.release = next, nil
	s.update()
}
