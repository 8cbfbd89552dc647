package mpi

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
)

// The kinds of error. Test for them with [errors.Is].
var (
	// ErrTruncated says that a message was longer than the buffer, which holds its start.
	ErrTruncated = engine.ErrTruncated
	// ErrType says that a message's elements are not laid out as the buffer's are.
	// The message is consumed, and the buffer untouched.
	ErrType = engine.ErrType
	// ErrMismatch says that ranks disagree on a collective.
	ErrMismatch = engine.ErrMismatch
	// ErrInvalid says that an argument is wrong. Nothing was started.
	ErrInvalid = engine.ErrInvalid
	// ErrRankFailed says that a rank which the call needs has died, has finished or
	// cannot be reached. Receives from AnySource get it once for each death.
	ErrRankFailed = engine.ErrRankFailed
	// ErrRevoked says that some rank has made the communicator unusable.
	ErrRevoked = engine.ErrRevoked
	// ErrClosed says that the session, communicator or plan has been closed.
	ErrClosed = engine.ErrClosed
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
	var b strings.Builder
	b.WriteString(prefix)
	if e.Host != "" {
		fmt.Fprintf(&b, "rank %d on %s: ", e.Rank, e.Host)
	}
	b.WriteString(e.Op)
	if e.Peer != NoRank {
		peer, tag := fmt.Sprint("peer ", e.Peer), fmt.Sprint(", tag ", e.Tag)
		if e.Peer == AnySource {
			peer = "any source"
		}
		if e.Tag == AnyTag {
			tag = ""
		}
		fmt.Fprintf(&b, " (%s%s)", peer, tag)
	}
	fmt.Fprintf(&b, ": %v", e.Err)
	return b.String()
}

// Unwrap returns e.Err.
func (e *OpError) Unwrap() error { return e.Err }

// opError dresses err, if it is not nil, for the program. It is called without
// the lock. peer is NoRank and tag AnyTag where the call has none.
func (c *Comm) opError(op string, peer, tag int, err error) error {
	if err == nil {
		return nil
	}
	return c.newOpError(op, peer, tag, err)
}

func (c *Comm) newOpError(op string, peer, tag int, err error) error {
	if _, dressed := errors.AsType[*OpError](err); dressed {
		return err
	}
	s := c.s
	if gone, ok := errors.AsType[*engine.PeerError](err); ok && peer == AnySource {
		peer = c.c.RankOf(gone.Peer)
	}
	e := &OpError{Op: op, Rank: s.env.Rank, Peer: peer, Tag: tag, Host: s.env.Host, Err: explainLimit(s.withHost(err))}
	s.recordFault(e)
	return e
}

// withHost names the node in an error about a peer.
func (s *Session) withHost(err error) error {
	gone, ok := err.(*engine.PeerError) //nolint:errorlint // a wrapper's text is already made
	if !ok {
		return err
	}
	host, known := s.hosts.Load(gone.Peer)
	if !known {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		host, _ = s.hosts.LoadOrStore(gone.Peer, s.env.HostOf(ctx, ess.Proc(gone.ID)))
	}
	named := *gone
	named.Host, _ = host.(string)
	return &named
}
