package core

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/agree"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// An ErrorPolicy is how a binding chooses what an error does besides being returned.
type ErrorPolicy interface {
	// Found hears of an error as soon as it is known, perhaps more than once, and
	// whether or not any call returns it. It must not block or call the session.
	Found(s *Session, e *Error)
	// Fatal returns an error for which the job must not end well, or nil.
	Fatal() error
}

// An Error says which call of which rank failed.
type Error struct {
	Op   string // empty if no call did, as when the audit finds a mismatch
	Rank int    // in the job
	Peer int    // in the call's communicator, AnySource, or NoRank
	Tag  int    // or AnyTag
	Host string // empty if the call had no session
	Err  error
}

// Error returns one line that says who did what, and what went wrong.
func (e *Error) Error() string {
	var b strings.Builder
	b.WriteString(Prefix)
	if e.Host != "" {
		fmt.Fprintf(&b, "rank %d on %s: ", e.Rank, e.Host)
	}
	b.WriteString(e.Op)
	if e.Peer != NoRank {
		fmt.Fprintf(&b, " (%s)", e.target())
	}
	if e.Op != "" {
		b.WriteString(": ")
	}
	fmt.Fprint(&b, e.Err)
	return b.String()
}

func (e *Error) target() string {
	text := fmt.Sprint("peer ", e.Peer)
	if e.Peer == AnySource {
		text = "any source"
	}
	if e.Tag != AnyTag {
		text += fmt.Sprint(", tag ", e.Tag)
	}
	return text
}

// Unwrap returns e.Err.
func (e *Error) Unwrap() error { return e.Err }

// Report describes the error of a call on c, and tells the policy of it. peer is
// NoRank and tag AnyTag where the call has none. An *Error is returned as it is.
func (c *Comm) Report(op string, peer, tag int, err error) *Error {
	if e, reported := err.(*Error); reported { //nolint:errorlint // a wrapper has more to say
		return e
	}
	if gone, ok := errors.AsType[*engine.PeerError](err); ok && peer == AnySource {
		peer = c.p2p.Shown(engine.User, c.p2p.RankOf(gone.Peer))
	}
	return c.session.report(op, peer, tag, explainLimit(c.session.withHost(err)))
}

// reportEarly reports err, unless it is nil, ahead of a step whose own failure would hide it.
func (c *Comm) reportEarly(op string, err error) {
	if err != nil {
		_ = c.Report(op, NoRank, AnyTag, err)
	}
}

// Describe is [Comm.Report] without the policy, for a call that does not communicate.
func (s *Session) Describe(op string, peer, tag int, err error) *Error {
	return &Error{Op: op, Rank: s.env.Rank, Peer: peer, Tag: tag, Host: s.env.Host, Err: err}
}

// report may be called with the engine's lock held.
func (s *Session) report(op string, peer, tag int, err error) *Error {
	e := s.Describe(op, peer, tag, err)
	if !s.closed.Load() { // the job is no longer this session's to end
		s.config.Policy.Found(s, e)
	}
	return e
}

// onRequestError reports a request's error even if nobody waits for it. A receive
// that was posted just in case has not yet waited for a rank that is gone.
func (s *Session) onRequestError(r *engine.Request) {
	_, reported := errors.AsType[*Error](r.Err)
	if !reported && !errors.Is(r.Err, mpierr.ErrRankFailed) {
		peer, tag := r.Target()
		_ = s.report(r.Op, peer, tag, r.Err)
	}
}

// withHost names the node in an error about a peer. It may ask the launcher.
func (s *Session) withHost(err error) error {
	switch err := err.(type) { //nolint:errorlint // a wrapper's text is already made
	case *engine.PeerError:
		named := *err
		named.Host = s.hostOf(err.Peer, err.ID)
		return &named
	case *agree.LinkError:
		named := *err
		named.From.Host = s.hostOf(err.From.Peer, err.From.ID)
		named.To.Host = s.hostOf(err.To.Peer, err.To.ID)
		return &named
	}
	return err
}

func (s *Session) hostOf(peer int, id procid.ID) string {
	host, known := s.hosts.Load(peer)
	if !known {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		host, _ = s.hosts.LoadOrStore(peer, s.env.HostOf(ctx, id))
	}
	name, _ := host.(string)
	return name
}

// causeOf returns the error inside an *Error, or else err.
func causeOf(err error) error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Err
	}
	return err
}

// WaitedInVain reports whether a call needed a rank that has not died, but has
// finished or is out of reach.
func WaitedInVain(err error) bool {
	if peer, ok := errors.AsType[*engine.PeerError](err); ok {
		return !hasDied(peer)
	}
	_, linkBroke := errors.AsType[*agree.LinkError](err)
	return linkBroke || errors.Is(err, engine.ErrNoSenderLeft)
}

// PeerFinished reports whether a call needed a rank that has closed its session.
func PeerFinished(err error) bool {
	peer, ok := errors.AsType[*engine.PeerError](err)
	return ok && peer.Fate == engine.Finished
}

// NeverMatched reports whether a transfer ended because its peer closed its session, or the communicator.
func NeverMatched(err error) bool {
	peer, ok := errors.AsType[*engine.PeerError](err)
	return ok && (peer.Fate == engine.Finished || peer.Fate == engine.ClosedComm)
}

// isEcho reports whether err only follows from another rank's death or error.
func isEcho(err error) bool {
	if peer, ok := errors.AsType[*engine.PeerError](err); ok {
		return hasDied(peer)
	}
	return errors.Is(err, mpierr.ErrRevoked) && !errors.Is(err, mpierr.ErrMismatch)
}

func hasDied(peer *engine.PeerError) bool {
	hasEnded := errors.Is(peer.Cause, syscall.ECONNREFUSED) || errors.Is(peer.Cause, ess.ErrRankFailed)
	return peer.Fate == engine.Died || peer.Fate == engine.Unreachable && hasEnded
}
