package head

import (
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/pmixsrv/internal/report"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// What servers have to say to the user, and that does not end the job.

const (
	// refusalWindow lets the ranks that are refused alike share a line.
	refusalWindow = 300 * time.Millisecond
	// maxRefusals bounds the texts that are remembered. Beyond it, a text may be shown again.
	maxRefusals = 1024
)

// refusals are shown once for each text, whichever ranks meet it later.
type refusals struct {
	known   []*refusal // oldest first
	pending []*refusal
}

type refusal struct {
	text  string
	job   uint32
	ranks []int
}

func (h *Head) onNote(m *wire.Note) {
	switch {
	case h.termination != nil:
	case m.Refusal:
		h.onRefusal(m)
	case h.mayShowNote():
		h.log.Report("gompi: " + m.Text)
	}
}

func (h *Head) mayShowNote() bool {
	allowed, _ := h.notes.Take(time.Now())
	return allowed
}

func (h *Head) onRefusal(m *wire.Note) {
	rs := &h.refusals
	same := func(r *refusal) bool { return r.text == m.Text }
	if !slices.ContainsFunc(rs.known, same) && h.mayShowNote() {
		r := &refusal{text: m.Text, job: m.Refused.GetJob()}
		rs.known = append(rs.known[max(len(rs.known)+1-maxRefusals, 0):], r)
		rs.pending = append(rs.pending, r)
		h.mu.After(refusalWindow, h.showRefusals)
	}
	i := slices.IndexFunc(rs.pending, same)
	if i >= 0 && h.hasRank(m.Refused) && m.Refused.Job == rs.pending[i].job {
		rs.pending[i].ranks = append(rs.pending[i].ranks, int(m.Refused.Rank))
	}
}

// showRefusals also runs ahead of a verdict, which they may explain.
func (h *Head) showRefusals() {
	for _, r := range h.refusals.pending {
		text := r.text
		if len(r.ranks) > 0 {
			text = h.describe(r.job, report.Distinct(r.ranks)) + " " + text
		}
		h.log.Report("gompi: " + text)
	}
	h.refusals.pending = nil
}
