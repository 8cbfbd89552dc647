package core

import (
	"context"
	"errors"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// Close ends this rank's part in the job. It waits until every other rank has called
// Close or died. If the policy has a fatal error, it aborts the job with that.
func (s *Session) Close(ctx context.Context) error { return s.CloseAfter(ctx, nil) }

// CloseAfter is Close that lets the given receives go on, until each has its message
// or every rank that could send one has finished. It returns the errors of those that match.
func (s *Session) CloseAfter(ctx context.Context, receives []Request) error {
	if err := s.abortIfFatal(); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if s.closing.Swap(true) {
		return errClosedTwice
	}
	defer s.closed.Store(true)

	err := errors.Join(s.finishProfile(ctx), s.finish(ctx, receives), s.awaitDelivery(ctx))
	if fatal := s.abortIfFatal(); fatal != nil {
		return fatal
	}
	if err != nil && s.config.OwnsProcess {
		s.Fail(s.world.Report("Close", NoRank, AnyTag, err))
	}
	whole, last := s.awaitPeers(ctx)
	if fatal := s.abortIfFatal(); fatal != nil {
		return fatal
	}
	if whole {
		s.findUnreceived()
	}
	exitsNow := s.config.OwnsProcess && whole && last == nil
	if !exitsNow { // the kernel frees it all faster
		last = errors.Join(last, s.e.Stop())
	}
	return errors.Join(err, last, s.env.Finalize(context.WithoutCancel(ctx)))
}

// Stop ends the session at once and without a word to any rank, as the death of its process would.
func (s *Session) Stop() error {
	s.closed.Store(true)
	s.collectives.Stop()
	return s.e.Stop()
}

// finish tells the peers that this rank will start nothing more, and waits for the audit's last reports.
func (s *Session) finish(ctx context.Context, receives []Request) error {
	s.agreements.Stop()
	s.collectives.Finish()
	s.e.Lock()
	var kept []*engine.Request
	for _, r := range receives {
		if r.r != nil && r.live() {
			kept = append(kept, r.r)
		}
	}
	s.subsetIDs.close()
	s.e.Finish(kept...)
	joined := s.env.Parent != nil || s.e.KnowsOtherJobs()
	s.e.Unlock()
	if joined {
		s.env.SayClosed(ctx)
	}
	return errors.Join(s.collectives.Close(ctx), s.awaitKept(ctx, receives), s.awaitOutlasted(ctx))
}

// awaitKept consumes the receives, and returns the first error other than that no message came.
func (s *Session) awaitKept(ctx context.Context, receives []Request) error {
	var first failure
	s.e.Lock()
	for _, r := range receives {
		if r.r == nil || !r.live() {
			continue
		}
		var f failure
		if err := s.e.AwaitKept(ctx, r.r); err != nil {
			f = r.failure("Close", err)
		} else {
			r.consume("Close", &f)
		}
		if first.err == nil && !PeerFinished(f.err) && !errors.Is(f.err, mpierr.ErrClosed) {
			first = f
		}
	}
	s.e.Unlock()
	if first.err == nil {
		return nil
	}
	return first.report()
}

// awaitPeers keeps this rank's links and memory for as long as another may need them.
// It reports whether the whole job met in the launcher's barrier.
func (s *Session) awaitPeers(ctx context.Context) (whole bool, err error) {
	fence, giveUp := context.WithCancel(ctx)
	defer giveUp()
	s.e.Lock()
	s.e.OnFailure(func(peer int) {
		if peer < s.env.Size {
			giveUp() // other launchers than ours would leave the fence hanging
		}
	})
	survivors := s.newSurvivorBarrier(giveUp)
	whole = len(s.world.p2p.Failed()) == 0
	if whole && s.env.FragileFence {
		whole = s.closeBarrier(fence) == nil
	}
	s.e.Unlock()
	whole = whole && s.env.Fence(fence) == nil

	s.e.Lock()
	defer s.e.Unlock()
	defer s.e.Drain() // a last report may show a mismatch
	if !whole {
		if err := survivors.wait(ctx); err != nil {
			return false, err
		}
	}
	if err := s.e.Linger(ctx, whole); err != nil || whole {
		return whole, err
	}
	return false, ctx.Err()
}
