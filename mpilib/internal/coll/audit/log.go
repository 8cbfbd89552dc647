package audit

import (
	"context"
	"errors"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// Comm is what the audit uses of [engine.Comm].
type Comm interface {
	ID() uint64
	Rank() int
	Size() int
	Peer(rank int) int
	SpansJobs() bool
	Err() error
	Failed() []int
	Revoke(cause error)
	Await(ctx context.Context, op string, rank int, cond engine.Condition) error
}

// A Log is this rank's record of the calls on one communicator, with what it has heard of the others'.
type Log struct {
	auditor   *Auditor
	comm      Comm
	title     string
	spansJobs bool

	next, previous int // this rank's neighbours in the ring of the communicator's ranks

	history      history
	dirty        bool // the history has grown since it was last reported
	closed       bool
	closedBroken bool // the communicator was revoked or had lost a rank when this one closed it

	// The last calls that each neighbour is known to have made with this rank's digest.
	nextConfirmed, previousConfirmed uint64

	saved uint64 // the last call in a report of this rank's that was put in held

	// held is, oldest first, the reports that others have yet to be compared with: those of
	// ranks that are ahead, and this rank's own of calls that its history has forgotten.
	held          []*report
	longest       uint64 // the most calls that another rank's report has required
	previousCalls uint64 // how many the previous rank has reported
	hasLast       bool   // the previous rank has closed the communicator
	found         bool   // this rank has found a disagreement, and looks for no more

	incomplete  bool // some member has failed to make the communicator
	lowerClosed bool // every lower rank has closed the communicator
	tokenPassed bool // and this one has told the next
}

// SpansJobs reports whether the communicator has ranks of another job. It needs no lock.
func (l *Log) SpansJobs() bool { return l.spansJobs }

// Err returns why no collective can succeed any more, or nil.
func (l *Log) Err() error {
	if err := l.comm.Err(); err != nil {
		return err
	}
	if l.closed {
		return ErrClosed
	}
	if !l.auditor.anyFailed {
		return nil
	}
	if failed := l.comm.Failed(); len(failed) > 0 {
		return l.auditor.e.PeerErr(l.comm.Peer(failed[0]))
	}
	return nil
}

// Record adds a call, and returns the digest of all calls so far. It is for use only
// while Err is nil, since after a failure ranks may rightly make different calls.
func (l *Log) Record(s *signature.Signature) (digest uint64) {
	if dropped := l.history.wouldDrop(s); dropped > l.saved && dropped > l.confirmed() {
		l.auditor.save(l)
	}
	l.history.record(s)
	if !l.dirty {
		l.auditor.markDirty(l)
	}
	return l.history.digest
}

// Calls returns the number of the latest call.
func (l *Log) Calls() uint64 { return l.history.calls }

// EveryRank is a [Confirmation]'s rank if the call needs every rank's part.
const EveryRank = -1

// A Confirmation is a call that cannot succeed unless Rank has made the same calls up to it.
// The zero value confirms nothing.
type Confirmation struct {
	Call uint64
	Rank int
}

// Confirm says that c's call has succeeded. Once both neighbours
// agree up to a call, its history can be forgotten without a report.
func (l *Log) Confirm(c Confirmation) {
	if c.Rank == EveryRank || c.Rank == l.next {
		l.nextConfirmed = max(l.nextConfirmed, c.Call)
	}
	if c.Rank == EveryRank || c.Rank == l.previous {
		l.previousConfirmed = max(l.previousConfirmed, c.Call)
	}
}

func (l *Log) confirmed() uint64 { return min(l.nextConfirmed, l.previousConfirmed) }

// prune lets go of the held reports that can show nothing more.
func (l *Log) prune(own *report) {
	l.held = slices.DeleteFunc(l.held, func(r *report) bool {
		if r.Rank == own.Rank {
			return r.Calls <= max(l.previousCalls, l.confirmed())
		}
		return r.required() <= own.required()
	})
}

// Skip adds a call that failed with cause before it started, and reports it
// at once, since other ranks may be waiting in that call.
func (l *Log) Skip(cause error) {
	s := signature.Signature{Kind: signature.Skipped, Detail: signature.SkippedForContext}
	if errors.Is(cause, mpierr.ErrInvalid) {
		s.Detail = signature.SkippedAsInvalid
	}
	if l.Err() == nil {
		l.Record(&s)
	}
	l.auditor.flush()
}

// Close calls free, which must close the communicator in the engine, and ends the log.
func (l *Log) Close(free func()) {
	l.closedBroken = l.Err() != nil
	free()
	l.closed = true
	l.Record(&signature.Signature{Kind: signature.Close})
}

// finalize ends the log of a communicator that closes with its session.
func (l *Log) finalize() {
	l.closedBroken = l.Err() != nil
	l.closed = true
	l.Record(&signature.Signature{Kind: signature.Finalize})
}

// Closed reports whether the log has ended, by Close or with its session.
func (l *Log) Closed() bool { return l.closed }

func (l *Log) report() *report {
	r := &report{runs: l.history.oldestFirst()}
	r.reportHeader = reportHeader{
		Comm: l.comm.ID(), Calls: l.history.calls, Digest: l.history.digest, Rank: int32(l.comm.Rank()), Broken: l.closedBroken,
	}
	if !l.closed {
		r.Broken = l.Err() != nil
	}
	copy(r.Host[:], l.auditor.job.Host)
	return r
}

// forward sends r to the next rank.
func (l *Log) forward(r *report) {
	l.auditor.e.SendActive(l.nextPeer(), engine.TopicReport, r.encode())
}

func (l *Log) nextPeer() int     { return l.comm.Peer(l.next) }
func (l *Log) previousPeer() int { return l.comm.Peer(l.previous) }

func (l *Log) expectsReport() bool {
	return l.comm.Size() > 1 && !l.hasLast && l.auditor.e.PeerErr(l.previousPeer()) == nil
}
