package agree

import (
	"errors"
	"fmt"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

var (
	errSessionClosed = mpierr.Errorf(mpierr.ErrClosed, "the session is closed")
	errCommClosed    = mpierr.Errorf(mpierr.ErrClosed, "the communicator is closed")
	errConcurrent    = mpierr.Errorf(mpierr.ErrInvalid,
		"another Agree or Shrink is still running on this communicator; wait for it, or give each goroutine its own with Dup")
	errOutOfStep = mpierr.Errorf(mpierr.ErrRevoked,
		"a rank got no answer to an earlier Agree, so the ranks may be at different questions; call Shrink on all of them, and ask on the new communicator")
	errLeft = mpierr.Errorf(mpierr.ErrRevoked,
		"this rank got no answer to an earlier Shrink, and so has left the communicator; close the session, and the others can go on without it")
)

func errGivenUp(q Question, cause error) error {
	if q == Shrink {
		return fmt.Errorf("%w, so this rank has left the communicator; close the session, and the others can go on without it", cause)
	}
	return fmt.Errorf("%w; this rank's vote still counts, but call Shrink before the next Agree", cause)
}

func errMismatch(agreer, shrinker int) error {
	return mpierr.Errorf(mpierr.ErrMismatch,
		"ranks disagree on an agreement: rank %d called Agree, but rank %d called Shrink; all live ranks must make the same calls", agreer, shrinker)
}

func errMissed(agreer, missing int32) error {
	return mpierr.Errorf(mpierr.ErrMismatch,
		"ranks disagree on an agreement: rank %d called Agree, but rank %d closed the communicator or its session instead; all live ranks must make the same calls",
		agreer, missing)
}

// A LinkError says that there is no answer because a link has broken. It is an ErrRevoked,
// and not an ErrRankFailed, which comes with an answer.
type LinkError struct {
	From, To End
	Cause    string // known only to From
}

// An End is a process at one end of a link.
type End struct {
	Peer    int
	ID      procid.ID
	Foreign bool   // of another job
	Host    string // left for the caller to fill in
}

func (e End) String() string {
	text := fmt.Sprint("rank ", e.ID.Rank)
	if e.Foreign {
		text += " of job " + e.ID.Job
	}
	if e.Host != "" {
		text += " on " + e.Host
	}
	return text
}

func (e *LinkError) Error() string {
	text := fmt.Sprintf("%v has lost its link to %v", e.From, e.To)
	if e.Cause != "" {
		text += " (" + e.Cause + ")"
	}
	return text + ", which is not known to have ended, so the ranks cannot agree; check that rank's node and the network"
}

// Unwrap returns ErrRevoked.
func (e *LinkError) Unwrap() error { return mpierr.ErrRevoked }

func (c *Comm) errCut() error {
	link := c.sequence.cutBy
	err := &LinkError{From: c.end(int(link.from)), To: c.end(int(link.to))}
	cause := errors.Unwrap(c.table.e.PeerErr(err.To.Peer))
	if int(link.from) == c.comm.Rank() && cause != nil {
		err.Cause = cause.Error()
	}
	return err
}

func (c *Comm) end(rank int) End {
	e, peer := c.table.e, c.comm.Peer(rank)
	id, own := e.Identity(peer), e.Identity(c.comm.Peer(c.comm.Rank()))
	return End{Peer: peer, ID: id, Foreign: id.Job != own.Job}
}
