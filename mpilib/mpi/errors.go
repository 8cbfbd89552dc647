package mpi

import (
	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
	"github.com/gompi-hpc/gompi/mpilib/internal/fault"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// The kinds of error. Test for them with [errors.Is].
var (
	// ErrTruncated says that a message was longer than the buffer, which holds its start.
	ErrTruncated = mpierr.ErrTruncated
	// ErrType says that a message's elements are not laid out as the buffer's are.
	// The message is consumed, and the buffer untouched.
	ErrType = mpierr.ErrType
	// ErrMismatch says that ranks disagree on a collective.
	ErrMismatch = mpierr.ErrMismatch
	// ErrInvalid says that an argument is wrong. No data was moved.
	ErrInvalid = mpierr.ErrInvalid
	// ErrRankFailed says that a rank which the call needs has died, has finished or
	// cannot be reached. Receives from AnySource get it once for each death.
	ErrRankFailed = mpierr.ErrRankFailed
	// ErrRevoked says that some rank has made the communicator unusable.
	ErrRevoked = mpierr.ErrRevoked
	// ErrClosed says that the session, communicator or plan has been closed.
	ErrClosed = mpierr.ErrClosed
	// ErrNoLauncher says that this process is one of several tasks, but has no way
	// to find the others.
	ErrNoLauncher = ess.ErrNoLauncher
)

// OpError is the error that a call returns.
type OpError struct {
	Op   string // the call, such as "Recv"
	Rank int    // the caller's rank in the job
	Peer int    // the other rank in the call's communicator, AnySource, or NoRank
	Tag  int    // or AnyTag
	Host string // the caller's node
	Err  error
	_    struct{}
}

// Error returns one line that says who did what, and what went wrong.
func (e *OpError) Error() string {
	return (&core.Error{Op: e.Op, Rank: e.Rank, Peer: e.Peer, Tag: e.Tag, Host: e.Host, Err: e.Err}).Error()
}

// Unwrap returns e.Err.
func (e *OpError) Unwrap() error { return e.Err }

// publicError returns e as an *OpError, or nil.
func publicError(e *core.Error) error {
	if e == nil {
		return nil
	}
	return &OpError{Op: e.Op, Rank: e.Rank, Peer: e.Peer, Tag: e.Tag, Host: e.Host, Err: e.Err}
}

// opError returns err, if it is not nil, as the error of a call that communicates.
// The session's policy hears of it.
func (c *Comm) opError(op string, peer, tag int, err error) error {
	if err == nil {
		return nil
	}
	return c.report(op, peer, tag, err)
}

func (c *Comm) report(op string, peer, tag int, err error) error {
	if c != nil {
		return publicError(c.core().Report(op, peer, tag, err))
	}
	if s := fault.ProcessSession.Load(); s != nil {
		return publicError(s.World().Report(op, peer, tag, err))
	}
	return looseError(op, err)
}

// callError is opError for a call with no peer or tag. c may be nil.
func (c *Comm) callError(op string, err error) error { return c.opError(op, NoRank, AnyTag, err) }

// localError is callError for a call that does not communicate. No result of the
// job rests on such a call unseen, so its error is only returned.
func (c *Comm) localError(op string, err error) error {
	if err == nil {
		return nil
	}
	return publicError(c.core().Session().Describe(op, NoRank, AnyTag, err))
}

// looseError is localError for a call that has no communicator.
func looseError(op string, err error) error {
	return &OpError{Op: op, Rank: NoRank, Peer: NoRank, Tag: AnyTag, Err: err}
}

// noComm is the communicator of a call that should have had one.
var noComm *Comm
