package audit

import (
	"encoding/binary"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// A call that makes a communicator can fail on one rank after it has succeeded on others.
// That rank does not know the members, so it waits for a report, and answers it with
// engine.TopicNeverMade. Each member that hears this revokes the communicator, passes
// the word to the previous rank, and retires its log without the token.

// maxUnmade is how many such communicators a rank remembers.
const maxUnmade = 1024

// NeverMade says that this rank has failed to make a communicator that others may have.
// It expects the engine's lock to be held.
func (a *Auditor) NeverMade(id uint64) {
	a.unmade = append(a.unmade[max(len(a.unmade)+1-maxUnmade, 0):], id)
	if early := a.early[id]; early != nil && len(early.reports) > 0 {
		a.disown(id, early.reporter)
	}
	a.early = engine.Delete(a.early, id, &a.peakEarly)
}

// disown answers a peer's report on a communicator without a log, if this rank has failed to make it.
func (a *Auditor) disown(id uint64, peer int) {
	if slices.Contains(a.unmade, id) {
		a.e.SendActive(peer, engine.TopicNeverMade, binary.LittleEndian.AppendUint64(nil, id))
	}
}

func (a *Auditor) onNeverMade(_ int, payload []byte) {
	id, _, ok := splitID(payload)
	if !ok {
		return
	}
	if l := a.logs[id]; l != nil {
		a.markIncomplete(l)
	} else if early := a.earlyFor(id); early != nil {
		early.incomplete = true
	}
}

func (a *Auditor) markIncomplete(l *Log) {
	if l.incomplete {
		return
	}
	l.incomplete = true
	l.comm.Revoke(errNeverMade)
	a.e.SendActive(l.previousPeer(), engine.TopicNeverMade, l.idBytes())
	a.tryToRetire(l)
}
