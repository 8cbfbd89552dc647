package audit

import "github.com/gompi-hpc/gompi/mpilib/internal/engine"

// Closing a communicator waits for nobody, so a rank cannot tell when the last
// message or report for it has come. A token goes round the ring twice to say so:
//
//	engine.TopicClosedSoFar   from rank 0, passed on by each rank once it has closed
//	engine.TopicAllClosed     from the last rank, passed on at once
//
// With the second, a rank retires its log and has the engine forget the communicator.

// maxUnconfirmed is how many closed logs wait for a report that another job may never send.
const maxUnconfirmed = 16

func (a *Auditor) onClosedSoFar(_ int, payload []byte) {
	id, _, ok := splitID(payload)
	if !ok {
		return
	}
	if l := a.logs[id]; l != nil {
		l.lowerClosed = true
		a.tryToRetire(l)
	} else if early := a.earlyFor(id); early != nil {
		early.lowerClosed = true
	}
}

func (a *Auditor) onAllClosed(_ int, payload []byte) {
	if l, _ := a.addressed(payload); l != nil && l.closed && !a.finishing {
		a.retireAll(l)
	}
}

// onPeerEnded hears of a death or a goodbye, after which no report comes from that peer.
func (a *Auditor) onPeerEnded(int) {
	for _, l := range a.logs {
		a.tryToRetire(l)
	}
}

// tryToRetire takes the next step towards forgetting l, if this rank has closed and reported it.
func (a *Auditor) tryToRetire(l *Log) {
	rank := l.comm.Rank()
	switch {
	case !l.closed || l.dirty || a.finishing:
	case l.comm.Size() == 1 || l.incomplete:
		a.retire(l)
	case l.spansJobs || a.anyFailed && len(l.comm.Failed()) > 0: // the token might never come round
		if !l.expectsReport() {
			a.retire(l)
		}
	case l.tokenPassed || rank > 0 && !l.lowerClosed:
	case rank == l.comm.Size()-1:
		a.retireAll(l)
	default:
		l.tokenPassed = true
		a.e.SendActive(l.nextPeer(), engine.TopicClosedSoFar, l.idBytes())
	}
}

// retireAll retires a log that every rank has closed, and tells the next rank.
func (a *Auditor) retireAll(l *Log) {
	if l.next != l.comm.Size()-1 {
		a.e.SendActive(l.nextPeer(), engine.TopicAllClosed, l.idBytes())
	}
	a.retire(l)
}

// leaveUnconfirmed keeps a closed log with no collective in it, in case the previous rank,
// which is in another job, reports one. Only the newest few are kept.
func (a *Auditor) leaveUnconfirmed(l *Log) {
	a.unconfirmed = append(a.unconfirmed, l.comm.ID())
	if len(a.unconfirmed) <= maxUnconfirmed {
		return
	}
	if oldest := a.logs[a.unconfirmed[0]]; oldest != nil {
		a.retire(oldest)
	}
	a.unconfirmed = a.unconfirmed[1:]
}

func (a *Auditor) retire(l *Log) {
	a.logs = engine.Delete(a.logs, l.comm.ID(), &a.peakLogs)
	a.e.Forget(l.comm.ID())
}
