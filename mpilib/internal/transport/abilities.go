package transport

import "context"

// The interfaces of this file are optional. The engine looks for them once for each
// link, and does without those that are missing. Their methods follow the rules of
// [Transport], and take only peers that are attached unless they say otherwise.

// Direct is a transport whose Send writes into the receiver's memory, where the frame
// can be read in place. Its Send never gives Partial, and holds nothing back.
type Direct interface {
	Transport
	// Peek looks up to tries times for a peer's next frame, and returns it without
	// consuming it. It may return nil early, as when Poll has other work. The frame
	// is valid until the next Peek, Skip or Poll. It is not called while armed.
	Peek(peer, tries int) (*Header, []byte)
	// Skip consumes the frame that Peek has just returned, whose payload has that
	// length. Poll will not deliver it.
	Skip(peer, length int)
}

// MaxPull is the most that one Pull reads.
const MaxPull = 1 << 20

// Puller is a transport that can read a peer's memory without the peer's help.
type Puller interface {
	// Pull fills dst from an address in the peer, and afterwards reads the 64-bit word
	// at guard there. It reports whether both reads worked and the word was the expected
	// one. If not, dst may hold anything, and the link is none the worse. dst is at most MaxPull long.
	Pull(peer int, dst []byte, address, guard, expected uint64) bool
}

// Prober is a transport whose Poll does not notice by itself that a peer has ended.
type Prober interface {
	// FindDead looks for such peers, and has the next Poll report them as Lost. It
	// does not block. The engine calls it a few times a second.
	FindDead()
}

// Pacer is a transport whose Poll makes a system call to learn whether anything has come.
type Pacer interface {
	// Pace, while on, lets Poll skip that call for a few microseconds after one that found
	// nothing. The engine turns it on once it has a [Direct] link, unless it waits for one peer that has none.
	Pace(on bool)
	// Hasten has the next Poll look at every link, whether or not it is paced.
	Hasten()
}

// Witness is a transport that can sometimes prove, without a link, that a peer has ended.
type Witness interface {
	// HasEnded reports whether the transport that had an Address is certain to be
	// closed. It does not block, and is called without the lock.
	HasEnded(address []byte) bool
}

// Notifier is a transport that has a channel in place of a Descriptor. Only the portable
// build's engine sleeps on one.
type Notifier interface {
	// Ready is constant. It holds a value whenever Descriptor would be readable, until that is received.
	Ready() <-chan struct{}
}

// Sharer is a transport that lets the ranks of one node map the same memory.
type Sharer interface {
	Transport
	// NewSegment makes zeroed memory that peers can open by its ticket, which is
	// not 0, until it is closed. It is called without the lock.
	NewSegment(size int) (*Segment, error)
	// OpenSegment maps a segment of the rank that has an Address, and need not be
	// attached. It blocks, without the lock.
	OpenSegment(ctx context.Context, address []byte, ticket uint64) (*Segment, error)
	// Wake makes a peer's Descriptor readable if the peer is armed. It follows an atomic
	// store to a segment: either it wakes the peer, or the peer sees the store after its Arm.
	Wake(peer int)
}

// Segment is memory that several ranks of a node have mapped, aligned to 128 bytes.
type Segment struct {
	Bytes  []byte
	Ticket uint64       // what the others pass to OpenSegment
	Unmap  func() error // set by the transport; nil if the collector frees Bytes
}

// Close gives the segment up in this process. The others keep theirs.
func (s *Segment) Close() error {
	unmap := s.Unmap
	s.Bytes, s.Unmap = nil, nil
	if unmap == nil {
		return nil
	}
	return unmap()
}
