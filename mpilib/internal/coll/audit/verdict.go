package audit

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// check acts on any disagreement between two histories of l.
func (a *Auditor) check(l *Log, x, y *report) {
	if l.found {
		return
	}
	d := compare(x, y)
	if d == nil {
		return
	}
	l.found = true
	if int(y.Rank) == l.comm.Rank() {
		y = x // a verdict goes to another rank
	}
	if side := d.skipper(); side >= 0 {
		l.revoke(l.errSkipped(d, side), engine.TopicSkipVerdict, y)
		return
	}
	err := l.errDisagreement(d)
	a.job.Mismatch(err)
	l.revoke(err, engine.TopicVerdict, y)
}

// revoke revokes l's communicator or, if this rank has closed it, asks the rank that made a report to.
func (l *Log) revoke(cause error, topic engine.Topic, r *report) {
	if l.closed {
		l.auditor.e.SendActive(l.comm.Peer(int(r.Rank)), topic, append(l.idBytes(), cause.Error()...))
	}
	l.comm.Revoke(cause)
}

func (l *Log) idBytes() []byte { return binary.LittleEndian.AppendUint64(nil, l.comm.ID()) }

func splitID(payload []byte) (id uint64, rest []byte, ok bool) {
	if len(payload) < 8 {
		return 0, nil, false
	}
	return binary.LittleEndian.Uint64(payload), payload[8:], true
}

// addressed returns the log whose id starts payload, or nil, and the rest.
func (a *Auditor) addressed(payload []byte) (*Log, []byte) {
	id, rest, ok := splitID(payload)
	if !ok {
		return nil, nil
	}
	return a.logs[id], rest
}

func (a *Auditor) onVerdict(_ int, payload []byte) {
	if l, text := a.addressed(payload); l != nil {
		l.comm.Revoke(mpierr.Errorf(mpierr.ErrMismatch, "%s", text))
	}
}

func (a *Auditor) onSkipVerdict(_ int, payload []byte) {
	if l, text := a.addressed(payload); l != nil {
		l.comm.Revoke(errors.New(string(text)))
	}
}

// Explain returns the best error for a collective op that has failed with err. If a rank
// has merely finished, it waits briefly for a verdict that says which call that rank left out.
func (l *Log) Explain(ctx context.Context, op string, err error) error {
	if peer, ok := errors.AsType[*engine.PeerError](err); !ok || peer.Fate != engine.Finished {
		return err
	}
	l.auditor.flush()
	ctx, cancel := context.WithTimeout(ctx, grace.AuditReport)
	defer cancel()
	if verdict := l.comm.Await(ctx, op, engine.AnySource, never{}); errors.Is(verdict, mpierr.ErrRevoked) {
		return verdict
	}
	return err
}

type never struct{}

func (never) Ready(bool) bool { return false }
