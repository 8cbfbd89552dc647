package coll

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/audit"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// A Sequence puts one communicator's collectives in order, and lets one run at a time.
// It is guarded by the engine's lock, which its exported methods take.
type Sequence struct {
	table *Table
	e     *engine.Engine
	comm  *engine.Comm
	log   *audit.Log

	busy    atomic.Bool    // a blocking call is running; End clears it without the lock
	latest  signature.Kind // of the last call that started
	ids     uint64         // how many NewID has given
	worker  worker
	inbox   inbox // of a sparse all-to-all
	closing bool  // no call may start, and the worker closes the communicator when it ends

	// These belong to the call that is running.
	confirms audit.Confirmation // of the last blocking call; the next admit gives it to the log
	runner   Runner
}

// Do runs a blocking collective of one step.
func (s *Sequence) Do(ctx context.Context, c *Call) error {
	r, err := s.Begin(ctx, &c.Signature)
	if err != nil {
		return err
	}
	r.Step(c)
	return s.End()
}

// Begin starts a blocking collective, once earlier nonblocking ones have ended.
// Unless it fails, the caller runs its steps and then calls [Sequence.End].
func (s *Sequence) Begin(ctx context.Context, sig *signature.Signature) (*Runner, error) {
	if err := ctx.Err(); err != nil {
		s.Skip(err)
		return nil, err
	}
	s.e.Lock()
	digest, err := s.admit(sig)
	if err != nil {
		s.e.Unlock()
		return nil, err
	}
	s.busy.Store(true)
	confirms := s.confirmation(sig)
	name := sig.Kind.String()
	if s.worker.active {
		if err := s.awaitWorker(ctx, name); err != nil {
			s.busy.Store(false)
			s.e.Unlock()
			return nil, err
		}
	}
	s.confirms = confirms
	s.e.Unlock()
	s.runner.reset(ctx, name, digest, nil)
	return &s.runner, nil
}

// End ends a blocking collective, and returns its first failure.
func (s *Sequence) End() error {
	err := s.runner.Err()
	if err != nil {
		s.confirms = audit.Confirmation{}
	}
	s.busy.Store(false)
	return err
}

// Skip counts a call that fails with cause before it starts. If every rank skips
// it, they go on in step. Otherwise their digests now differ, so no later call
// pairs up, and the audit revokes the communicator.
func (s *Sequence) Skip(cause error) {
	s.e.Lock()
	defer s.e.Unlock()
	if !s.closing {
		s.log.Skip(cause)
	}
}

// NewID records a collective that needs no communication, and returns a number
// that all ranks get and that no other call gives. It does so even with an error,
// since the other ranks may have made the call without one. The number does not
// depend on the digest, which they may not share after a skipped call.
func (s *Sequence) NewID(ctx context.Context, sig *signature.Signature) (uint64, error) {
	s.e.Lock()
	defer s.e.Unlock()
	broken := s.refusal()
	if broken == nil {
		s.log.Record(sig)
	}
	err := cmp.Or(ctx.Err(), broken)
	if err == nil && s.busy.Load() {
		err = errOverlap(s.latest)
	}
	s.ids++
	return signature.Mix(signature.Mix(s.comm.ID(), s.ids), sig.Hash()), err
}

// Close closes the communicator, unless a collective is running on it. It waits for no other rank.
func (s *Sequence) Close() error { return s.close(false) }

// CloseAfterPending is Close that lets nonblocking collectives finish first. It does
// not wait for them, and no more can start.
func (s *Sequence) CloseAfterPending() error { return s.close(true) }

func (s *Sequence) close(afterPending bool) error {
	s.e.Lock()
	var err error
	ended := false
	switch {
	case s.log.Closed() || s.closing:
		err = audit.ErrClosed
	case !s.running():
		s.end()
		ended = true
	case afterPending && !s.busy.Load():
		s.closing = true
	default:
		err = errOverlap(s.latest)
	}
	s.e.Unlock()
	if ended {
		s.runner.release()
	}
	return err
}

// end closes a communicator on which nothing is running. The caller then releases the runner, without the lock.
func (s *Sequence) end() {
	s.log.Close(s.comm.Free)
	delete(s.table.withBoard, s)
}

// refusal returns why no collective can start, or nil.
func (s *Sequence) refusal() error {
	if s.closing {
		return audit.ErrClosed
	}
	return s.log.Err()
}

func (s *Sequence) running() bool { return s.busy.Load() || s.worker.active }

// admit records a call if it can start, and returns its digest.
func (s *Sequence) admit(sig *signature.Signature) (uint64, error) {
	if err := s.refusal(); err != nil {
		return 0, err
	}
	if s.busy.Load() {
		err := errOverlap(s.latest)
		s.log.Skip(err)
		return 0, err
	}
	s.latest = sig.Kind
	s.log.Confirm(s.confirms)
	return s.log.Record(sig), nil
}

// confirmation returns what the success of the call just admitted will show.
func (s *Sequence) confirmation(sig *signature.Signature) audit.Confirmation {
	switch sig.Kind {
	case signature.Barrier, signature.Allreduce, signature.Allgather:
		return audit.Confirmation{Call: s.log.Calls(), Rank: audit.EveryRank}
	case signature.Bcast:
		return audit.Confirmation{Call: s.log.Calls(), Rank: int(sig.Root)}
	}
	return audit.Confirmation{}
}

// giveUp makes sure that the other ranks leave a call that this one cannot
// finish, and returns the error for its caller.
func (s *Sequence) giveUp(name string, cause error) error {
	if errors.Is(cause, context.Canceled) || errors.Is(cause, context.DeadlineExceeded) {
		cause = errCancelled(name, cause)
	} else if s.log.Err() != nil {
		return cause // every member hears of a death or a revocation without this rank's help
	}
	s.comm.Revoke(cause)
	return cause
}
