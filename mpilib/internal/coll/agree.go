package coll

import (
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// A Decision is what all survivors of an agreement get.
type Decision struct {
	OK     bool    // every counted vote was true
	Failed []int32 // ranks known to have failed, ascending
	Unique uint64  // differs from that of any other agreement
}

// Agree takes part in the communicator's next agreement. If ctx ends first, the
// vote still counts.
func (l *Lane) Agree(ctx context.Context, name string, ok bool) (Decision, error) {
	if err := ctx.Err(); err != nil {
		return Decision{}, err
	}
	l.e.Lock()
	defer l.e.Unlock()
	if l.closed {
		return Decision{}, errClosed
	}
	l.hear(l.comm.Err())
	l.agreements++
	g := l.auditor.agreement(agreementID{l.comm.ID(), l.agreements})
	g.voters, g.ok = members{l.comm}, ok
	if err := l.e.Await(ctx, name, g); err != nil {
		go l.finishAgreement(name, g)
		return Decision{}, err
	}
	// Every live rank has entered this agreement, so none will ask about the last.
	delete(l.auditor.agreements, agreementID{g.id.Comm, g.id.Number - 1})
	return Decision{g.decided.OK, g.decided.failed, Mix(Mix(g.id.Comm, topicAgree), g.id.Number)}, nil
}

// finishAgreement plays this rank's part after its caller has gone.
func (l *Lane) finishAgreement(name string, g *agreement) {
	l.e.Lock()
	defer l.e.Unlock()
	_ = l.e.Await(context.Background(), name, g) // fails only if the session closes
}

func (a *Auditor) agreement(id agreementID) *agreement {
	if a.agreements[id] == nil {
		a.agreements[id] = newAgreement(id)
	}
	return a.agreements[id]
}

func (a *Auditor) onAgree(_ int, payload []byte) {
	if b := decodeBallot(payload); b != nil {
		a.agreement(b.ID).receive(b)
	}
}

// members are a communicator's ranks as voters.
type members struct{ *engine.Comm }

func (m members) gone(rank int) bool { return m.Engine().PeerErr(m.Peer(rank)) != nil }

func (m members) deliver(rank int, b *ballot) {
	m.Engine().SendActive(m.Peer(rank), topicAgree, b.encode())
}
