package coll

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// hearingTime is how long some rank has to meet a disagreement as an error,
// before the job is ended for it.
const hearingTime = time.Second

// check raises any disagreement between two histories of l. y may be nil.
func (a *Auditor) check(l *Lane, x, y *report) {
	if y == nil || l.audit.fault != nil || l.void() {
		return
	}
	d := compare(x, y)
	if d == nil {
		return
	}
	err := l.errDisagreement(d)
	if l.closed {
		// Only a rank that still has the communicator can revoke it.
		a.e.SendActive(l.comm.Peer(int(y.Rank)), topicVerdict, append(l.idBytes(), err.Error()...))
	}
	a.raise(l, err)
}

func (l *Lane) idBytes() []byte { return binary.LittleEndian.AppendUint64(nil, l.comm.ID()) }

// addressed returns the lane whose id starts payload, or nil, and the rest.
func (a *Auditor) addressed(payload []byte) (*Lane, []byte) {
	if len(payload) < 8 {
		return nil, nil
	}
	return a.lanes[binary.LittleEndian.Uint64(payload)], payload[8:]
}

func (a *Auditor) onVerdict(_ int, payload []byte) {
	if l, text := a.addressed(payload); l != nil {
		l.comm.Revoke(engine.Errorf(engine.ErrMismatch, "%s", text))
	}
}

// raise fails every call on l with err, and ends the job if no rank makes one.
func (a *Auditor) raise(l *Lane, err error) {
	l.audit.fault = err
	l.comm.Revoke(err)
	time.AfterFunc(hearingTime, func() {
		a.e.Lock()
		l.audit.overdue = true
		abort := !l.audit.heard && !a.finishing
		a.e.Nudge(l.comm.Peer(l.all.rank)) // wakes Verify
		a.e.Unlock()
		if abort {
			a.job.Abort(err)
		}
	})
}

// explain returns err, unless it says only that a rank has finished. The audit
// can then tell which call that rank left out, and is given time to. The
// engine's lock is held.
func (l *Lane) explain(err error) error {
	if peer, ok := errors.AsType[*engine.PeerError](err); !ok || peer.Fate != engine.Finished {
		return err
	}
	l.auditor.flush()
	ctx, cancel := context.WithTimeout(l.ctx, hearingTime)
	defer cancel()
	if verdict := l.comm.Await(ctx, l.name, engine.AnySource, never{}); errors.Is(verdict, engine.ErrMismatch) {
		return verdict
	}
	return err
}

type never struct{}

func (never) Ready(bool) bool { return false }

// hear notes that the program is about to get err. From then on a disagreement
// is the program's to handle, and word of that goes round the ring.
func (l *Lane) hear(err error) {
	if !l.audit.heard && errors.Is(err, engine.ErrMismatch) {
		l.audit.heard = true
		l.e.SendActive(l.nextPeer(), topicHeard, l.idBytes())
	}
}

func (a *Auditor) onHeard(_ int, payload []byte) {
	if l, _ := a.addressed(payload); l != nil {
		l.hear(engine.ErrMismatch)
	}
}

// Finish closes every lane that is still open, and reports its history. It waits for no rank.
func (a *Auditor) Finish() {
	a.e.Lock()
	defer a.e.Unlock()
	a.finishing = true
	for _, l := range a.lanes {
		if !l.closed {
			l.end(Finalize)
		}
	}
	a.timer.Stop()
	a.flush()
}

// Verify follows Finish. It waits for the last report on each communicator, and
// returns any disagreement that no rank's program has been told of.
func (a *Auditor) Verify(ctx context.Context) error {
	// A rank that never made one of the communicators sends no report. It says
	// that it has finished only over a link, which any message opens.
	prod := time.AfterFunc(hearingTime, func() {
		a.e.Lock()
		defer a.e.Unlock()
		for _, l := range a.lanes {
			if l.expectsReport() {
				a.e.SendActive(l.previousPeer(), topicHeard, nil)
			}
		}
	})
	defer prod.Stop()

	a.e.Lock()
	defer a.e.Unlock()
	v := &verification{a: a}
	if err := a.e.Await(ctx, Finalize.String(), v); err != nil {
		return err
	}
	return v.fault
}

// verification is the engine's condition that the audit has a result.
type verification struct {
	a     *Auditor
	fault error
}

func (v *verification) Ready(bool) bool {
	settled := true
	for _, l := range v.a.lanes {
		switch s := &l.audit; {
		case s.fault != nil && !s.heard && s.overdue:
			v.fault = s.fault
			return true
		case s.fault != nil && !s.heard:
			settled = false
		case l.expectsReport() && l.previousPeer() < v.a.job.Size: // another job may run for much longer
			settled = false
		}
	}
	return settled
}

// Release frees the lanes' memory, after Finish. That of a lane
// with a call still running stays, since the call may yet touch it.
func (a *Auditor) Release() {
	a.e.Lock()
	var idle []*Lane
	for _, l := range a.lanes {
		if l.closed && !l.busy.Load() && !l.worker.active {
			idle = append(idle, l)
		}
	}
	a.e.Unlock()
	for _, l := range idle {
		l.release()
	}
}
