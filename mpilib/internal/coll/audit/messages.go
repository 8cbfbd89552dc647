package audit

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// ErrClosed is the error of a call on a communicator whose log has ended.
var ErrClosed = mpierr.Errorf(mpierr.ErrClosed, "the communicator is closed")

var errNeverMade = errors.New("the call that made it failed on another rank")

func (l *Log) errDisagreement(d *disagreement) error {
	a, b := l.describeRank(d.sides[0]), l.describeRank(d.sides[1])
	if d.call == 0 {
		return mpierr.Errorf(mpierr.ErrMismatch,
			"ranks disagree on an earlier collective on %s: %s and %s have not made the same calls; all ranks must",
			l.describeComm(), a, b)
	}
	return mpierr.Errorf(mpierr.ErrMismatch, "ranks disagree on %scollective %d on %s: %s called %s, but %s called %s",
		signature.Difference(d.calls[0], d.calls[1]), d.call, l.describeComm(), a, d.calls[0].Describe(), b, d.calls[1].Describe())
}

func (l *Log) errSkipped(d *disagreement, side int) error {
	reason := "its context was done"
	if d.calls[side].Detail == signature.SkippedAsInvalid {
		reason = "its call was refused as invalid"
	}
	return fmt.Errorf("%s did not start collective %d on %s, as %s, but %s called %s",
		l.describeRank(d.sides[side]), d.call, l.describeComm(), reason, l.describeRank(d.sides[1-side]), d.calls[1-side].Describe())
}

func (l *Log) describeComm() string {
	switch {
	case l.title != "":
		return fmt.Sprintf("communicator %q", l.title)
	case l.comm.ID() == engine.WorldID:
		return "the world communicator"
	}
	return fmt.Sprintf("a communicator of %d ranks", l.comm.Size())
}

func (l *Log) describeRank(r *report) string {
	peer := l.comm.Peer(int(r.Rank))
	id := l.auditor.e.Identity(peer)
	text := fmt.Sprintf("rank %d", id.Rank)
	if l.spansJobs {
		text += " of job " + id.Job
	}
	if host := bytes.TrimRight(r.Host[:], "\x00"); len(host) > 0 {
		text += " on " + string(host)
	}
	if id.Rank != int(r.Rank) {
		text += fmt.Sprintf(" (its rank %d)", r.Rank)
	}
	return text
}
