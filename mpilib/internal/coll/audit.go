package coll

import (
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

const (
	// auditDelay is how long after a call its history is passed on. Calls in
	// between share the message, so the audit costs a busy lane next to nothing.
	auditDelay = 200 * time.Millisecond
)

// The topics of this package's active messages.
const (
	topicReport = 100 + iota
	topicVerdict
	topicHeard
	topicAgree
)

// An Auditor finds the ranks that disagree on a collective, whether or not any
// of them blocks. Shortly after using a lane, and when closing it, a rank
// reports its history to the next rank, which compares it with its own. If any
// two ranks differ, then so do two neighbours. A rank that is behind passes the
// report on, so that its computing does not keep the ranks on each side apart.
//
// All its state is under the engine's lock.
type Auditor struct {
	e   *engine.Engine
	job Job

	lanes     map[uint64]*Lane // until both this rank and the one before it have closed them
	early     map[uint64][]*report
	dirty     []*Lane
	timer     *time.Timer
	anyFailed bool
	finishing bool

	agreements map[agreementID]*agreement
}

// Job is what an Auditor needs to know of this rank's own job.
type Job struct {
	Size   int
	Host   string
	NodeOf func(rank int) int
	// Abort ends the job for a disagreement that the program has not been told of.
	Abort func(error)
}

// auditState is a lane's part in the audit.
type auditState struct {
	dirty   bool
	ahead   *report // the longest history heard of
	hasLast bool    // the rank before this one has closed the communicator
	void    bool    // the communicator was broken when this rank closed it
	fault   error
	heard   bool // some rank's program has been given the fault as an error
	overdue bool // it has had long enough
}

// NewAuditor returns the auditor of a session.
func NewAuditor(e *engine.Engine, job Job) *Auditor {
	a := &Auditor{
		e: e, job: job,
		lanes: map[uint64]*Lane{}, early: map[uint64][]*report{}, agreements: map[agreementID]*agreement{},
	}
	a.timer = time.AfterFunc(time.Hour, a.tick)
	a.timer.Stop()
	e.Lock()
	defer e.Unlock()
	e.HandleActive(topicReport, a.onReport)
	e.HandleActive(topicVerdict, a.onVerdict)
	e.HandleActive(topicHeard, a.onHeard)
	e.HandleActive(topicAgree, a.onAgree)
	e.OnFailure(a.onFailure)
	return a
}

func (a *Auditor) add(l *Lane) {
	id := l.comm.ID()
	a.lanes[id] = l
	for _, r := range a.early[id] {
		a.consider(l, r)
	}
	delete(a.early, id)
}

// touch notes that l's history has grown.
func (a *Auditor) touch(l *Lane) {
	if l.audit.dirty {
		return
	}
	l.audit.dirty = true
	if a.dirty = append(a.dirty, l); len(a.dirty) == 1 {
		a.timer.Reset(auditDelay)
	}
}

func (a *Auditor) tick() {
	a.e.Lock()
	defer a.e.Unlock()
	a.flush()
}

// flush reports every history that has grown.
func (a *Auditor) flush() {
	for i, l := range a.dirty {
		l.audit.dirty, a.dirty[i] = false, nil
		// Another job may have ended long ago, and an unused lane has nothing to compare.
		if used := !l.closed || l.history.calls > 1; l.all.size > 1 && (used || l.nextPeer() < a.job.Size) {
			own := l.report()
			l.pass(own)
			a.check(l, own, l.audit.ahead)
		}
		a.retire(l)
	}
	a.dirty = a.dirty[:0]
}

func (l *Lane) report() *report {
	h := &l.history
	r := &report{reportHeader{
		Comm: l.comm.ID(), Calls: h.calls, Digest: h.digest, Rank: int32(l.all.rank), Void: l.void(),
	}, h.oldestFirst()}
	copy(r.Host[:], l.auditor.job.Host)
	return r
}

func (l *Lane) void() bool {
	if l.closed {
		return l.audit.void
	}
	return l.broken() != nil
}

// pass sends r to the next rank.
func (l *Lane) pass(r *report) {
	l.e.SendActive(l.nextPeer(), topicReport, r.encode())
}

func (a *Auditor) onReport(_ int, payload []byte) {
	r := decodeReport(payload)
	if r == nil {
		return
	}
	if l := a.lanes[r.Comm]; l != nil {
		a.consider(l, r)
	} else {
		a.early[r.Comm] = append(a.early[r.Comm], r)
	}
}

func (a *Auditor) consider(l *Lane, r *report) {
	if r.Rank < 0 || int(r.Rank) >= l.all.size {
		return
	}
	s := &l.audit
	a.check(l, l.report(), r)
	a.check(l, r, s.ahead)
	if !r.Void && r.Calls > l.history.calls && (s.ahead == nil || r.Calls > s.ahead.Calls) {
		s.ahead = r
		if !l.void() && !l.closed && int(r.Rank) != l.all.ahead(1) {
			l.pass(r)
		}
	}
	if int(r.Rank) == l.all.ahead(-1) && r.final() {
		s.hasLast = true
		a.retire(l)
	}
}

func (a *Auditor) onFailure(int) {
	a.anyFailed = true
	for _, l := range a.lanes {
		a.retire(l)
	}
}

// retire forgets a closed lane once nothing more can be learnt about it.
func (a *Auditor) retire(l *Lane) {
	if l.closed && !l.audit.dirty && !l.expectsReport() && l.audit.fault == nil && !a.finishing {
		delete(a.lanes, l.comm.ID())
	}
}

func (l *Lane) previousPeer() int { return l.comm.Peer(l.all.ahead(-1)) }
func (l *Lane) nextPeer() int     { return l.comm.Peer(l.all.ahead(1)) }

func (l *Lane) expectsReport() bool {
	return l.all.size > 1 && !l.audit.hasLast && l.e.PeerErr(l.previousPeer()) == nil
}
