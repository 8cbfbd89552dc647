package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// A transfer of the program's that has been matched goes on after Cancel for as long
// as data moves between the two ranks. If the peer falls quiet, a receive puts its
// message back (putback.go). Where that is impossible the communicator is revoked.
const (
	reviewInterval = 20 * time.Millisecond
	// How many reviews in a row must find the peer quiet. They are counted, so
	// that time in which this rank does not run is not held against the peer.
	reviewsToPutBack = 5
	reviewsToRevoke  = 50
)

// cancellation is the state of a request that goes on after Cancel.
type cancellation struct {
	cause  error
	quiet  int    // reviews
	chunks uint64 // the peer's count at the last of them

	concluded bool // it is half of an exchange, and so cannot simply be taken back
	retracted bool
}

// Cancel ends r with cause unless it completes, which a matched transfer does if its
// peer responds. A send that its peer knows of is retracted. It revokes the communicator
// if the message can be neither moved, retracted nor put back.
func (r *Request) Cancel(cause error) {
	if r.cancelled.cause != nil || r.state == reading {
		return
	}
	e := r.comm.e
	if r.halfDone() {
		e.poll()
	}
	if r.state == receiving {
		e.pull(r)
	}
	switch {
	case !r.halfDone():
		r.Abandon(cause)
	case r.lane == User && r.Matched():
		r.cancelLater(cause)
	case r.announced():
		r.cancelLater(cause)
		r.retractCancelled()
	default:
		r.revoke(cause)
	}
}

// TryCancel ends r with cause if no peer knows of it: an unmatched receive or probe, or a
// send of which no byte has left. It reports whether it did. Any other request goes on
// as if nothing had been asked, so TryCancel never revokes.
func (r *Request) TryCancel(cause error) bool {
	unknown := r.state == posted || r.state == probing || r.state == queued && !r.frame.begun
	if unknown {
		r.Abandon(cause)
	}
	return unknown
}

// Conclude is Cancel for a send that is part of an exchange whose other side has
// begun. The peer is about to receive it, so it is not withdrawn.
func (r *Request) Conclude(cause error) {
	switch {
	case r.Done() || !r.sending || r.lane != User:
		r.Cancel(cause)
	case r.state == queued && !r.frame.isRTS():
		r.sendFromCopy()
	case r.cancelled.cause == nil:
		r.cancelLater(cause)
		r.cancelled.concluded = true
	}
}

// Matched reports whether r has met the other side of its transfer.
func (r *Request) Matched() bool {
	return r.state == receiving || r.state == reading || r.state == streaming || r.Done() && r.Err == nil && r.rank != NoRank
}

func (r *Request) halfDone() bool {
	return r.state == receiving || r.state == awaitingCTS || r.state == streaming ||
		r.state == queued && r.frame.begun && r.frame.isRTS()
}

func (r *Request) cancelLater(cause error) {
	e := r.comm.e
	r.cancelled = cancellation{cause: cause, chunks: r.peer.chunks}
	if !e.cancelling {
		e.cancelling = true
		e.reviewed = time.Now()
		e.background.wake()
	}
	e.cancelled = append(e.cancelled, r.ref())
}

func (r *Request) retractCancelled() {
	r.cancelled.retracted = true
	r.Retract()
}

// onRetracted ends a send whose receiver has dropped its RTS.
func (r *Request) onRetracted() {
	if c := &r.cancelled; c.cause != nil && c.concluded {
		r.revoke(c.cause)
	} else {
		r.Abandon(cmp.Or(c.cause, context.Canceled))
	}
}

func (r *Request) revoke(cause error) {
	c := r.comm
	reason := "it cancelled a transfer that had begun: " + cause.Error()
	if c.closed && r.sending { // Revoke does nothing now, but the receiver must not wait
		c.e.control(r.peer, transport.Header{Kind: kindRevoke, Context: c.id, Source: int32(c.e.config.Rank)}, []byte(reason))
	}
	r.Abandon(mpierr.Errorf(mpierr.ErrRevoked, "%w in mid-transfer, which revokes the communicator", cause))
	c.Revoke(errors.New(reason))
}

// review ends the cancelled requests whose peers have been quiet for too long.
func (e *Engine) review() {
	e.poll()
	e.cancelled = slices.DeleteFunc(e.cancelled, requestRef.ended)
	e.cancelling = len(e.cancelled) > 0
	e.requests.steps += len(e.cancelled)
	var quiet []*Request
	for _, ref := range e.cancelled {
		r := ref.r
		c := &r.cancelled
		c.quiet++
		// A region's receiver answers a Retract or is reading, and a revocation would end neither sooner.
		if r.copying || r.region != nil && c.retracted || c.chunks != r.peer.chunks && r.Matched() {
			c.quiet, c.chunks = 0, r.peer.chunks
		}
		if c.quiet >= reviewsToPutBack {
			quiet = append(quiet, r)
		}
	}
	if len(quiet) == 0 {
		return
	}
	e.putBack(quiet)
	for _, r := range quiet {
		switch {
		case r.Done() || r.cancelled.quiet < reviewsToRevoke:
		case r.region != nil && r.announced(): // a read shows no progress, so only the receiver knows of one
			r.retractCancelled()
		default:
			r.revoke(r.cancelled.cause)
		}
	}
}

// Abandon ends r with err and tells nobody: the caller sees to it that the peer
// does not wait for the rest. A request with an owner may take a moment longer,
// and one whose buffer a device is using waits for that.
func (r *Request) Abandon(err error) {
	switch {
	case r.Done():
	case r.owner != nil:
		r.owner.Cancel(err)
	case r.release(err):
	case r.state == queued && r.frame.begun && !r.frame.isRTS():
		r.sendFromCopy()
	default:
		r.detach()
		r.guard.Store(0)
		r.Complete(err)
	}
}

// sendFromCopy completes an eager send that still waits for its link.
func (r *Request) sendFromCopy() {
	f := r.frame
	f.payload = append(f.payload, r.comm.e.payloadOf(f)...)
	f.source, r.frame = nil, nil
	r.Complete(nil)
}
