package agree

import "encoding/binary"

// A Question is what a rank asks in an agreement. All ranks must ask the same.
type Question uint8

// The questions.
const (
	Agree Question = iota
	Shrink
	// void is asked for a rank that has given up an Agree. Its next one may be
	// the same question again or the one after, so no rank can be given an answer.
	void
)

func (q Question) String() string { return [...]string{"Agree", "Shrink", "void"}[q] }

// maxFailedListed keeps a proposal within one active message. Further failures
// are found by the next agreement.
const maxFailedListed = 2000

// noRank is in place of a rank that does not exist.
const noRank = -1

// A value is one rank's vote, or the outcome of all of them.
type value struct {
	Question Question
	OK       bool
	// In an outcome, a rank that called Agree and one that called Shrink, or noRank.
	Agreer, Shrinker int32
}

func (v value) mismatched() bool {
	return v.Question != void && v.Agreer != noRank && v.Shrinker != noRank
}

// An outcome is what a coordinator proposes. It never changes once made.
type outcome struct {
	value
	failed []int32 // ascending
}

type kind uint8

const (
	query   kind = iota // the coordinator lacks the receiver's vote
	vote                // the sender's vote, to the rank that it takes for the coordinator
	propose             // the outcome, which may yet be replaced
	accept              // the sender holds the proposal
	commit              // every live rank holds the proposal
	left                // the sender has no further part in this round
	cut                 // the sender will never have an answer, since the first of two listed ranks lost its link to the second
	missed              // the receiver has left without making the call of Agree that others made
)

// A ballot is one message of an agreement. On the wire it is the header and
// then the failed ranks, little-endian and without padding.
type ballot struct {
	header
	failed []int32
}

type header struct {
	Comm, Round uint64
	From, To    int32
	Kind        kind
	// Made says that every live rank has made the communicator, so one that does not know it has closed it.
	Made  bool
	Value value
}

// refusal returns the reply of a rank that has no further part in b's round, or nil if none is due.
func (b *ballot) refusal() *ballot {
	if b.Kind != query && b.Kind != vote && b.Kind != propose {
		return nil
	}
	return &ballot{header: header{Comm: b.Comm, Round: b.Round, From: b.To, To: b.From, Kind: left}}
}

// replyToUnknown returns the reply of a rank that does not know b's communicator, or nil.
// If it has yet to make the communicator, its own vote or query will have b repeated.
func (b *ballot) replyToUnknown(recallsClosing bool) *ballot {
	if !b.Made && !recallsClosing {
		return nil
	}
	return b.refusal()
}

func (b *ballot) encode() []byte {
	payload, _ := binary.Append(nil, binary.LittleEndian, &b.header) // both have a fixed size
	payload, _ = binary.Append(payload, binary.LittleEndian, b.failed)
	return payload
}

// decodeBallot returns nil for a malformed ballot.
func decodeBallot(payload []byte) *ballot {
	const rankSize = 4
	b := new(ballot)
	n, err := binary.Decode(payload, binary.LittleEndian, &b.header)
	if err != nil || b.Kind > missed || b.Value.Question > void {
		return nil
	}
	list := payload[n:]
	if len(list)%rankSize != 0 || len(list) > maxFailedListed*rankSize || b.Kind == cut && len(list) != 2*rankSize {
		return nil
	}
	for ; len(list) > 0; list = list[rankSize:] {
		b.failed = append(b.failed, int32(binary.LittleEndian.Uint32(list)))
	}
	return b
}
