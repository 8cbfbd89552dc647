package coll

import "slices"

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

// voters are the ranks of an agreement, as one of them sees them.
type voters interface {
	Rank() int
	Size() int
	// gone reports whether a rank has ended. It is never wrong, but may be late.
	gone(rank int) bool
	deliver(rank int, b *ballot)
}

// An agreement is one rank's state in one agreement. It does no I/O of its own.
type agreement struct {
	id      agreementID
	ballots map[int32]*ballot // the latest from each rank
	decided *ballot

	// Set once this rank takes part.
	voters
	ok          bool
	coordinator int
	counted     int // a coordinator has heard from, or given up on, the ranks below this
}

func newAgreement(id agreementID) *agreement {
	return &agreement{id: id, ballots: map[int32]*ballot{}, coordinator: -1}
}

func (g *agreement) receive(b *ballot) {
	switch {
	case g.decided == nil:
		g.ballots[b.Rank] = b
		if b.Kind == ballotDecided && g.voters != nil && int(b.Rank) == g.coordinator {
			g.decide(b)
		}
	case b.Kind != ballotDecided:
		g.send(int(b.Rank), g.decided)
	}
}

// Ready follows the coordinator or does its work, and reports whether there is a
// decision. As an engine.Condition it runs after the ballots that have arrived
// are received, so a coordinator that decides and then finishes is not passed over.
func (g *agreement) Ready(bool) bool {
	if g.decided != nil {
		return true
	}
	me, lowest := g.Rank(), max(g.coordinator, 0)
	for lowest < me && g.gone(lowest) {
		lowest++
	}
	if lowest != g.coordinator {
		g.coordinator, g.counted = lowest, me+1
		g.announce()
	}
	if lowest != me {
		return false
	}
	for ; g.counted < g.Size(); g.counted++ {
		if g.ballots[int32(g.counted)] == nil && !g.gone(g.counted) {
			return false
		}
	}
	g.decide(g.tally())
	return true
}

// announce tells a new coordinator this rank's vote, or the others that this rank has taken over.
func (g *agreement) announce() {
	me := g.Rank()
	if g.coordinator != me {
		g.send(g.coordinator, &ballot{ballotHeader: ballotHeader{Kind: ballotVote, OK: g.ok}})
		return
	}
	for rank := me + 1; me > 0 && rank < g.Size(); rank++ {
		g.send(rank, &ballot{ballotHeader: ballotHeader{Kind: ballotQuery}})
	}
}

// tally returns the newest decision that a later rank has had, or else makes one.
func (g *agreement) tally() *ballot {
	var newest *ballot
	fresh := &ballot{ballotHeader: ballotHeader{OK: g.ok}}
	for rank := range g.Size() {
		if rank != g.Rank() && g.gone(rank) && len(fresh.failed) < maxFailedListed {
			fresh.failed = append(fresh.failed, int32(rank))
		}
		b := g.ballots[int32(rank)]
		switch {
		case b == nil || rank <= g.Rank():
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
}

func (g *agreement) send(rank int, b *ballot) {
	if rank < 0 || rank >= g.Size() {
		return
	}
	b.ID, b.Rank = g.id, int32(g.Rank())
	g.deliver(rank, b)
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
