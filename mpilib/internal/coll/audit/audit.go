// Package audit finds the ranks that disagree on a collective, whether or not any of them blocks.
//
// A session has one [Auditor], in which each communicator opens a [Log] of its calls. Shortly
// after a call, and when closing the communicator, a rank reports its history to the next
// rank, which compares it with its own. If any two ranks differ, then so do two neighbours.
// A rank that is behind forwards the report, so that the ranks on each side of it are compared
// while it computes. A disagreement revokes the communicator (verdict.go). Once all ranks have
// closed it, the log is retired (retire.go). A session ends with [Auditor.Finish] and [Auditor.Verify].
//
// All state is under the engine's lock, which the methods of a Log expect to be held.
// The package runs no collective, and does not decide what a mismatch does to the job.
package audit

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// maxDirty is how many logs may wait for [grace.AuditBatch] to pass, which bounds the memory of closed ones.
const maxDirty = 64

// Engine is what the audit uses of [engine.Engine].
type Engine interface {
	sync.Locker
	HandleActive(topic engine.Topic, f func(peer int, payload []byte))
	SendActive(peer int, topic engine.Topic, payload []byte)
	OnFailure(f func(peer int))
	OnGoodbye(f func(peer int))
	PeerErr(peer int) error
	Identity(peer int) procid.ID
	Closed(id uint64) bool
	Forget(id uint64)
	Await(ctx context.Context, op string, cond engine.Condition) error
}

// An Auditor holds the logs of a session.
type Auditor struct {
	e   Engine
	job Job

	logs                map[uint64]*Log // until every member has closed them
	early               map[uint64]*earlyMessages
	peakLogs, peakEarly int
	unconfirmed         []uint64 // see leaveUnconfirmed
	unmade              []uint64 // see NeverMade
	dirty               []*Log
	timer               *time.Timer
	anyFailed           bool
	finishing           bool
}

// Job is what an Auditor needs to know of this rank's own job.
type Job struct {
	Size int
	Host string
	// Mismatch hears of each disagreement that this rank finds. It must not block.
	Mismatch func(error)
}

// earlyMessages is what has come for a communicator that this rank has yet to make.
type earlyMessages struct {
	reports     []*report
	reporter    int // the peer that sent them
	lowerClosed bool
	incomplete  bool
}

// New returns the auditor of a session.
func New(e Engine, job Job) *Auditor {
	a := &Auditor{
		e: e, job: job,
		logs: map[uint64]*Log{}, early: map[uint64]*earlyMessages{},
	}
	a.timer = time.AfterFunc(time.Hour, a.tick)
	a.timer.Stop()
	e.Lock()
	defer e.Unlock()
	e.HandleActive(engine.TopicReport, a.onReport)
	e.HandleActive(engine.TopicVerdict, a.onVerdict)
	e.HandleActive(engine.TopicLink, func(int, []byte) {})
	e.HandleActive(engine.TopicSkipVerdict, a.onSkipVerdict)
	e.HandleActive(engine.TopicClosedSoFar, a.onClosedSoFar)
	e.HandleActive(engine.TopicAllClosed, a.onAllClosed)
	e.HandleActive(engine.TopicNeverMade, a.onNeverMade)
	e.OnFailure(a.onFailure)
	e.OnGoodbye(a.onPeerEnded)
	return a
}

// Open returns the log of a new communicator, which messages call title unless that is empty.
func (a *Auditor) Open(comm Comm, title string) *Log {
	id := comm.ID()
	l := &Log{auditor: a, comm: comm, title: title, history: history{digest: signature.Mix(0, id)}}
	l.next = (comm.Rank() + 1) % comm.Size()
	l.previous = (comm.Rank() + comm.Size() - 1) % comm.Size()
	l.spansJobs = comm.SpansJobs()
	a.e.Lock()
	defer a.e.Unlock()
	a.logs[id] = l
	early := a.early[id]
	if early == nil {
		return l
	}
	a.early = engine.Delete(a.early, id, &a.peakEarly)
	l.lowerClosed = early.lowerClosed
	for _, r := range early.reports {
		a.consider(l, r)
	}
	if early.incomplete {
		a.markIncomplete(l)
	}
	return l
}

// earlyFor returns where to keep messages for a communicator without a log, or nil if it has been closed.
func (a *Auditor) earlyFor(id uint64) *earlyMessages {
	if a.early[id] == nil && !a.e.Closed(id) {
		a.early[id] = new(earlyMessages)
	}
	return a.early[id]
}

// markDirty notes that l's history has grown.
func (a *Auditor) markDirty(l *Log) {
	l.dirty = true
	a.dirty = append(a.dirty, l)
	switch len(a.dirty) {
	case 1:
		a.timer.Reset(grace.AuditBatch)
	case maxDirty:
		a.flush()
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
		l.dirty = false
		a.dirty[i] = nil
		// A log with no collective in it is not sent to another job, which may have ended long ago.
		used := !l.closed || l.history.calls > 1
		if l.comm.Size() > 1 && (used || l.nextPeer() < a.job.Size) {
			a.send(l, l.report())
		}
		if !used && l.previousPeer() >= a.job.Size {
			a.leaveUnconfirmed(l)
		}
		a.tryToRetire(l)
	}
	a.dirty = a.dirty[:0]
}

// send passes this rank's own report on, and compares it with those that have come.
func (a *Auditor) send(l *Log, own *report) {
	l.forward(own)
	a.checkHeld(l, own)
	l.prune(own)
}

// save reports a history that is about to forget calls which no other rank is known to match.
func (a *Auditor) save(l *Log) {
	own := l.report()
	l.saved = own.Calls
	if l.comm.Size() > 1 {
		l.held = append(l.held, own)
		a.send(l, own)
	}
}

func (a *Auditor) checkHeld(l *Log, r *report) {
	for _, other := range l.held {
		if other.Rank != r.Rank {
			a.check(l, r, other)
		}
	}
}

func (a *Auditor) onReport(peer int, payload []byte) {
	r := decodeReport(payload)
	if r == nil {
		return
	}
	if l := a.logs[r.Comm]; l != nil {
		a.consider(l, r)
	} else if early := a.earlyFor(r.Comm); early != nil {
		early.reports = append(early.reports, r)
		early.reporter = peer
	} else {
		a.disown(r.Comm, peer)
	}
}

// consider compares another rank's report with what this rank knows, and forwards it if it is the longest yet.
func (a *Auditor) consider(l *Log, r *report) {
	if r.Rank < 0 || int(r.Rank) >= l.comm.Size() {
		return
	}
	own := l.report()
	a.checkHeld(l, r) // first, as they may show an earlier difference
	a.check(l, own, r)
	a.checkHeld(l, own)
	l.prune(own)
	if r.required() > max(own.required(), l.longest) {
		l.longest = r.required()
		l.held = slices.DeleteFunc(l.held, func(h *report) bool { return h.Rank != own.Rank && r.covers(h, own.Calls) })
		l.held = append(l.held, r)
		if !l.found && int(r.Rank) != l.next {
			l.forward(r)
		}
	} else if int(r.Rank) == l.previous && r.required() > own.required() {
		// A longer report may lack calls that its rank's own neighbours have confirmed.
		l.held = slices.DeleteFunc(l.held, func(h *report) bool { return h.Rank == r.Rank && r.covers(h, own.Calls) })
		l.held = append(l.held, r)
	}
	if int(r.Rank) != l.previous {
		return
	}
	l.previousCalls = max(l.previousCalls, r.Calls)
	l.prune(own)
	if r.final() {
		l.hasLast = true
		a.tryToRetire(l)
	}
}

func (a *Auditor) onFailure(peer int) {
	a.anyFailed = true
	a.onPeerEnded(peer)
}

// Finish closes every log that is still open, and reports its history. It waits for no rank.
func (a *Auditor) Finish() {
	a.e.Lock()
	defer a.e.Unlock()
	a.finishing = true
	for _, l := range a.logs {
		if !l.closed {
			l.finalize()
		}
	}
	a.timer.Stop()
	a.flush()
}

// Verify follows Finish. It waits until the last report on each communicator
// has been compared.
func (a *Auditor) Verify(ctx context.Context) error {
	// A rank that never made one of the communicators sends no report. This rank hears
	// that it has finished only if they have a link, so open one.
	reminder := time.AfterFunc(grace.AuditReport, func() {
		a.e.Lock()
		defer a.e.Unlock()
		for _, l := range a.logs {
			if l.expectsReport() {
				a.e.SendActive(l.previousPeer(), engine.TopicLink, nil)
			}
		}
	})
	defer reminder.Stop()

	a.e.Lock()
	defer a.e.Unlock()
	return a.e.Await(ctx, signature.Finalize.String(), allReported{a})
}

// allReported is the engine's condition that the last report on each communicator has come.
type allReported struct{ *Auditor }

func (a allReported) Ready(bool) bool {
	for _, l := range a.logs {
		if l.expectsReport() && l.previousPeer() < a.job.Size { // another job may run for much longer
			return false
		}
	}
	return true
}
