package engine

import (
	"errors"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// ErrNoAddress says that a peer does not offer a transport.
var ErrNoAddress = errors.New("not offered")

var (
	errSessionClosed = mpierr.Errorf(mpierr.ErrClosed, "the session is closed")
	errCommClosed    = mpierr.Errorf(mpierr.ErrClosed, "the communicator is closed")
)

// Fate is the way in which a peer became unavailable.
type Fate uint8

// The fates of a peer.
const (
	Died        Fate = iota // it ended, or its link did, without a goodbye
	Finished                // it closed its session
	Unreachable             // no transport could link to it
	ClosedComm              // it closed the communicator of a send that waited for it
)

// PeerError is an ErrRankFailed that knows the peer.
type PeerError struct {
	Peer    int
	ID      procid.ID
	Foreign bool   // of another job
	Host    string // left for the caller to fill in, on a copy
	Fate    Fate
	Cause   error
}

// Is makes the error an ErrRankFailed.
func (e *PeerError) Is(target error) bool { return target == mpierr.ErrRankFailed }

// Unwrap returns the cause, if one is known.
func (e *PeerError) Unwrap() error { return e.Cause }
