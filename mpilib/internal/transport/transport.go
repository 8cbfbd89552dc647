// Package transport declares what the engine needs from a way of moving frames
// between two ranks.
//
// A transport is created with its Host, publishes an Address, and gains links
// lazily: when the engine calls Dial, or when a peer dials it. From then on the
// engine drives it, under the engine's lock, through Send and Poll, neither of
// which blocks. An idle engine calls Arm and sleeps on Descriptor. Close ends it.
//
// A transport keeps the frames to one peer in order. It does not match, queue,
// retry or limit them: the engine does.
package transport

import "context"

// Identity names a process across jobs.
type Identity struct {
	Job  string
	Rank int
}

// Result says how much of a frame Send took.
type Result uint8

const (
	// Refused means that nothing was taken. The engine tries again after each
	// Poll, perhaps with another frame.
	Refused Result = iota
	// Partial means that a prefix was taken, and the transport remembers how
	// long. The engine's next Send to that peer offers the same header and
	// payload, though perhaps at another address.
	Partial
	// Taken means that the frame will arrive, unless the link is lost.
	Taken
)

// Limits are the payload sizes that suit a transport.
type Limits struct {
	Eager int // the longest message sent before it is matched: MinEager to MaxWhole
	Chunk int // the longest payload of a Data frame: at most MaxData
}

// Transport moves frames. Its methods are called under the engine's lock unless
// they say otherwise, and never from inside a call that it makes to the Host.
// It keeps no header or payload after a method returns.
type Transport interface {
	// Name is the word that GOMPI_TRANSPORT uses. It needs no lock.
	Name() string
	// Address is what a peer passes to Dial. It needs no lock.
	Address() []byte
	// Limits is constant.
	Limits() Limits
	// Dial links to a peer and returns nil once it has called Host.Attach.
	// It blocks, without the lock, on a goroutine of its own.
	Dial(ctx context.Context, to Identity, address []byte) error
	// Send offers a frame to an attached peer; h.Length is len(payload).
	// If more is set, the transport may hold the frame back until the next
	// Poll, or the next Send to that peer without it. A broken link refuses
	// frames, and is reported by Poll.
	Send(peer int, h *Header, payload []byte, more bool) Result
	// Poll writes what was held back, delivers a bounded amount of what has
	// arrived, and reports whether any bytes moved. Waiters call it in a tight
	// loop, so with no links it makes no system call.
	Poll() bool
	// Arm prepares for sleep: from now on Descriptor is readable when Poll has
	// work, or when a peer whose last Send was not Taken has room. It returns
	// false if the engine must poll again instead.
	Arm() bool
	// Disarm follows every Arm, before the next Poll.
	Disarm()
	// Descriptor is constant, and can be added to an epoll set.
	Descriptor() int
	// Close ends the links and goroutines. It is called without the lock,
	// after the last Send and Poll.
	Close() error
}

// Host is the engine, as a transport sees it.
type Host interface {
	// Attach announces a new link, dialled or accepted, that carries frames
	// both ways. It takes the lock and calls install with the peer's index, a
	// small dense number. It returns false, without calling install, if the
	// engine has stopped or does not accept that peer. Two ranks may dial each
	// other at once: a transport then sends on the link that it attached
	// first, and reads from both.
	Attach(t Transport, id Identity, install func(peer int)) bool
	// Deliver hands over a frame, from inside Poll. The engine keeps neither
	// argument. A Data frame may be delivered in consecutive pieces, each with
	// its own Length and with Stamp advanced by the bytes before it.
	Deliver(peer int, h *Header, payload []byte)
	// Place returns the memory where the payload of a Data frame, or of a piece
	// of one, belongs, or nil if it must pass through the transport's buffer.
	// The transport may read into any prefix of it, and then Delivers that
	// prefix before Poll returns.
	Place(peer int, h *Header) []byte
	// Lost reports, from inside Poll and after the frames that did arrive,
	// that the link to a peer has ended, whether in order or not.
	Lost(peer int, cause error)
}
