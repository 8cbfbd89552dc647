package coll

import (
	"context"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// Agreement among survivors. The lowest live rank coordinates: it collects a
// vote from every live rank, and sends each the decision. When it dies the next
// takes over, and asks every live rank in case the decision had reached some.
// If so it repeats the newest, so all survivors get one decision however many
// coordinators die. A rank goes on answering after its own call has returned.
//
// Applies: to Agree and Shrink, on any communicator, revoked or not.
// Cost: 2(p-1) messages through the coordinator, and 3(p-1) more for each that dies.

// maxFailedListed keeps a decision within one active message. Further failures
// are found by the next agreement.
const maxFailedListed = 2000

// A Decision is what all survivors of an agreement get.
type Decision struct {
	OK     bool    // every counted vote was true
	Failed []int32 // ranks known to have failed, ascending
	Unique uint64  // differs from that of any other agreement
}

type agreementID struct{ Comm, Number uint64 }

type ballotKind uint8

const (
	ballotVote ballotKind = iota
	ballotQuery
	ballotDecided
)

// A ballot is one message of an agreement. On the wire it is the header and
// then the failed ranks, little-endian and without padding.
type ballot struct {
	ballotHeader
	failed []int32
}

type ballotHeader struct {
	ID    agreementID
	Kind  ballotKind
	OK    bool
	Rank  int32 // of the sender
	Epoch int32 // the coordinator that the sender had the decision from
}

// An agreement is one rank's state in one agreement, under the engine's lock.
type agreement struct {
	a       *Auditor
	id      agreementID
	ballots map[int32]*ballot // the latest from each rank
	decided *ballot

	// Set once this rank takes part.
	comm        *engine.Comm
	ok          bool
	request     *engine.Request
	coordinator int
	counted     int // a coordinator has heard from, or given up on, the ranks below this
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
	g.comm, g.ok, g.coordinator = l.comm, ok, -1
	g.request = l.comm.NewRequest(name, nil)
	l.e.AddPoller(g)
	if err := l.e.Wait(ctx, name, g.request); err != nil {
		return Decision{}, err
	}
	err := g.request.Err
	g.request.Release()
	if err != nil {
		return Decision{}, err
	}
	return Decision{g.decided.OK, g.decided.failed, Mix(Mix(g.id.Comm, uint64(topicAgree)), g.id.Number)}, nil
}

func (a *Auditor) agreement(id agreementID) *agreement {
	g := a.agreements[id]
	if g == nil {
		g = &agreement{a: a, id: id, ballots: map[int32]*ballot{}}
		a.agreements[id] = g
	}
	return g
}

func (a *Auditor) onAgree(_ int, payload []byte) {
	b := decodeBallot(payload)
	if b == nil {
		return
	}
	g := a.agreement(b.ID)
	switch {
	case g.decided == nil:
		g.ballots[b.Rank] = b
		if b.Kind == ballotDecided && g.comm != nil && int(b.Rank) == g.coordinator {
			g.decide(b)
		}
	case b.Kind != ballotDecided:
		g.send(int(b.Rank), g.decided)
	}
}

// Poll implements engine.Poller: it follows the coordinator, or does its work.
func (g *agreement) Poll() (progressed, finished bool) {
	if g.decided != nil {
		return false, true
	}
	me, lowest := g.comm.Rank(), max(g.coordinator, 0)
	for lowest < me && g.gone(lowest) {
		lowest++
	}
	if lowest != g.coordinator {
		g.coordinator, g.counted, progressed = lowest, me+1, true
		g.announce()
	}
	if lowest != me {
		return progressed, false
	}
	for ; g.counted < g.comm.Size(); g.counted++ {
		if g.ballots[int32(g.counted)] == nil && !g.gone(g.counted) {
			return progressed, false
		}
	}
	g.decide(g.tally())
	return true, true
}

func (g *agreement) gone(rank int) bool { return g.a.e.PeerErr(g.comm.Peer(rank)) != nil }

// announce tells a new coordinator this rank's vote, or the others that this rank has taken over.
func (g *agreement) announce() {
	me := g.comm.Rank()
	if g.coordinator != me {
		g.send(g.coordinator, &ballot{ballotHeader: ballotHeader{Kind: ballotVote, OK: g.ok}})
		return
	}
	for rank := me + 1; me > 0 && rank < g.comm.Size(); rank++ {
		g.send(rank, &ballot{ballotHeader: ballotHeader{Kind: ballotQuery}})
	}
}

// tally returns the newest decision that a later rank has had, or else makes one.
func (g *agreement) tally() *ballot {
	var newest *ballot
	fresh := &ballot{ballotHeader: ballotHeader{OK: g.ok}}
	for rank := range g.comm.Size() {
		if rank != g.comm.Rank() && g.gone(rank) && len(fresh.failed) < maxFailedListed {
			fresh.failed = append(fresh.failed, int32(rank))
		}
		b := g.ballots[int32(rank)]
		switch {
		case b == nil || rank <= g.comm.Rank():
		case b.Kind == ballotVote:
			fresh.OK = fresh.OK && b.OK
		case newest == nil || b.Epoch > newest.Epoch:
			newest = b
		}
	}
	if newest != nil {
		return newest
	}
	return fresh
}

// decide adopts b's decision, and passes it to every rank that has voted to this one or asked it.
func (g *agreement) decide(b *ballot) {
	g.decided = &ballot{ballotHeader{Kind: ballotDecided, OK: b.OK, Epoch: int32(g.coordinator)}, slices.Clone(b.failed)}
	for rank, b := range g.ballots {
		if b.Kind != ballotDecided {
			g.send(int(rank), g.decided)
		}
	}
	g.ballots = nil
	// Every live rank has entered this agreement, so none will ask about the last.
	delete(g.a.agreements, agreementID{g.id.Comm, g.id.Number - 1})
	g.request.Complete(nil)
}

func (g *agreement) send(rank int, b *ballot) {
	if rank < 0 || rank >= g.comm.Size() {
		return
	}
	b.ID, b.Rank = g.id, int32(g.comm.Rank())
	g.a.e.SendActive(g.comm.Peer(rank), topicAgree, b.encode())
}

func (b *ballot) encode() []byte { return encodeList(&b.ballotHeader, b.failed) }

// decodeBallot returns nil for a malformed ballot.
func decodeBallot(payload []byte) *ballot {
	b := new(ballot)
	var ok bool
	if b.failed, ok = decodeList[int32](payload, &b.ballotHeader, maxFailedListed); !ok || b.Kind > ballotDecided {
		return nil
	}
	return b
}
