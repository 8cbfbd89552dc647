// Package transport declares what the engine needs from a way of moving frames
// between two ranks.
//
// A transport's package calls [Register]. A session opens the transports that
// GOMPI_TRANSPORT names, and publishes the Address of each. Links are made on first
// use: when the engine calls Dial, or when a peer dials. From then on the engine
// drives a transport, under the engine's lock, through Send and Poll, neither of
// which blocks. An idle engine calls Arm and sleeps on Descriptor. Close ends it.
//
// A transport may have further abilities, which abilities.go lists. Package
// transporttest checks one against the contracts here.
//
// A transport keeps the frames to one peer in order. It does not interpret, match,
// queue, retry or limit them: the engine does.
package transport

import (
	"context"
	"errors"

	"github.com/gompi-hpc/gompi/internal/job/procid"
)

// ErrEnded is the cause of a lost link whose peer is certain to have ended. Nothing
// that comes over a network shows that, since a firewall can send the same.
var ErrEnded = errors.New("its process has ended")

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
// they say otherwise, and never from inside a call that it makes to the Engine.
// It keeps no header or payload after a method returns.
type Transport interface {
	// Name is the word that GOMPI_TRANSPORT uses. It needs no lock.
	Name() string
	// Address is what a peer passes to Dial. It needs no lock.
	Address() []byte
	// Limits is constant.
	Limits() Limits
	// Dial links to a peer and returns nil once it has called Engine.Attach.
	// It blocks, without the lock, on a goroutine of its own.
	Dial(ctx context.Context, to procid.ID, address []byte) error
	// Send offers a frame to an attached peer; h.Length is len(payload).
	// If more is set and the frame follows closely on another, the transport may
	// hold it back until the next Poll, or the next Send to that peer without it.
	// If neither comes it sends the frame itself, in well under a millisecond.
	// A broken link refuses frames, and is reported by Poll.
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
	// Descriptor is constant, and can be added to an epoll set. A [Notifier] gives -1.
	Descriptor() int
	// Close ends the links and goroutines. It is called without the lock,
	// after the last Send and Poll.
	Close() error
}

// Engine is the engine, as a transport sees it.
type Engine interface {
	// Attach announces a new link, dialled or accepted, that carries frames
	// both ways. It takes the lock and calls install with the peer's index. In this job
	// that is its rank, so a table by index should be a sparse one.
	//
	// It returns false, without calling install, if the engine has stopped or does not
	// accept that peer. Two ranks may dial each other at once: a transport then sends
	// on the link that it attached first, and reads from both.
	Attach(t Transport, id procid.ID, install func(peer int)) bool
	// Deliver hands over a frame, from inside Poll. The engine keeps neither
	// argument. A Data frame may be delivered in consecutive pieces, each with
	// its own Length and with Stamp advanced by the bytes before it.
	Deliver(peer int, h *Header, payload []byte)
	// ExpectsData reports, inside Poll, whether the engine has asked a peer for Data
	// that has not all come. A transport that uses Place then reads little ahead.
	ExpectsData(peer int) bool
	// ExpectsMessage reports, inside Poll, whether a receive of the program's is waiting. A transport may
	// then read on, since the next message will probably go straight to its buffer.
	ExpectsMessage() bool
	// Place returns the memory where the payload of a Data frame, or of a piece
	// of one, belongs, or nil if it must pass through the transport's buffer.
	// The transport may read into any prefix of it, and then Delivers that
	// prefix before Poll returns.
	Place(peer int, h *Header) []byte
	// Lost reports, from inside Poll and after the frames that did arrive,
	// that the link to a peer has ended, whether in order or not. The cause
	// is [ErrEnded] only if the transport has proof.
	Lost(peer int, cause error)
}
