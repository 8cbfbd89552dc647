package engine

import (
	"errors"
	"fmt"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// The kinds of error, which package mpi exports.
var (
	ErrTruncated  = errors.New("message truncated")
	ErrType       = errors.New("element types differ")
	ErrMismatch   = errors.New("ranks disagree on a collective")
	ErrInvalid    = errors.New("invalid argument")
	ErrRankFailed = errors.New("rank failed")
	ErrRevoked    = errors.New("communicator revoked")
	ErrClosed     = errors.New("closed")
)

// ErrNoAddress says that a peer does not offer a transport.
var ErrNoAddress = errors.New("not offered")

var (
	errSessionClosed = Errorf(ErrClosed, "the session is closed")
	errCommClosed    = Errorf(ErrClosed, "the communicator is closed")
)

type kindError struct{ kind, detail error }

func (e *kindError) Error() string   { return e.detail.Error() }
func (e *kindError) Unwrap() []error { return []error{e.kind, e.detail} }

// Errorf is fmt.Errorf for an error that also is kind, without kind's text.
func Errorf(kind error, format string, args ...any) error {
	return &kindError{kind, fmt.Errorf(format, args...)}
}

// Fate is the way in which a peer became unavailable.
type Fate uint8

// The fates of a peer.
const (
	Died        Fate = iota // it ended, or its link did, without a goodbye
	Finished                // it closed its session
	Unreachable             // no transport could link to it
)

// PeerError is an ErrRankFailed that knows the peer.
type PeerError struct {
	Peer    int
	ID      transport.Identity
	Foreign bool   // of another job
	Host    string // left for the caller to fill in, on a copy
	Fate    Fate
	Cause   error
}

// Is makes the error an ErrRankFailed.
func (e *PeerError) Is(target error) bool { return target == ErrRankFailed }

// Unwrap returns the cause, if one is known.
func (e *PeerError) Unwrap() error { return e.Cause }
