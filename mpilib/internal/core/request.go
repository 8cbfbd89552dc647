package core

import (
	"context"
	"errors"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// A Request is an operation in flight. The wait that reports its completion
// consumes it. The zero value is complete, and can be waited for any number of times.
type Request struct {
	c          *Comm
	r          *engine.Request
	generation uint32
}

// newRequest wraps r for the program, with the lock held.
func (c *Comm) newRequest(r *engine.Request) Request {
	r.Expose()
	return Request{c, r, r.Generation()}
}

// FailedRequest reports the error of a call that could not start, and returns a request whose wait gives it.
func (c *Comm) FailedRequest(op string, peer, tag int, err error) Request {
	reported := c.Report(op, peer, tag, err)
	c.e.Lock()
	defer c.e.Unlock()
	return c.newRequest(c.doneRequest(op, reported))
}

// doneRequest returns a request that has completed with err. The lock is held.
func (c *Comm) doneRequest(op string, err error) *engine.Request {
	r := c.p2p.NewRequest(op, nil)
	r.Complete(err)
	return r
}

// Comm returns the request's communicator, or nil for the zero Request.
func (r Request) Comm() *Comm { return r.c }

func (r Request) live() bool { return r.r.Generation() == r.generation }

// pending reports whether a wait for r would block. The lock is held.
func (r Request) pending() bool { return r.r != nil && !r.r.Done() && r.live() }

// Cancel makes the wait for r return promptly: with context.Canceled, unless the operation completes.
func (r Request) Cancel() {
	if r.r == nil {
		return
	}
	r.c.e.Lock()
	defer r.c.e.Unlock()
	if !r.live() {
		return
	}
	r.r.Cancel(context.Canceled)
	// A receive that was posted just in case did not wait for the finished rank.
	if peer, ok := errors.AsType[*engine.PeerError](r.r.Err); ok && peer.Fate == engine.Finished {
		r.r.Err = context.Canceled
	}
}

// TryCancel cancels r unless it has been matched, which for a send only its receiver can tell. The wait
// for r gives context.Canceled or the usual outcome, and needs no call from the peer. It never revokes.
func (r Request) TryCancel() {
	if r.r == nil {
		return
	}
	r.c.e.Lock()
	defer r.c.e.Unlock()
	if r.live() && !r.r.TryCancel(context.Canceled) {
		r.r.Retract()
	}
}

// Done reports whether a wait for r would return at once. It makes no progress.
func (r Request) Done() bool {
	if r.r == nil {
		return true
	}
	r.c.e.Lock()
	defer r.c.e.Unlock()
	return !r.pending()
}

// Ready makes progress, and reports whether a wait for r would return at once.
func (r Request) Ready() bool {
	if r.r == nil {
		return true
	}
	e := r.c.e
	e.BeginTest()
	defer e.EndTest()
	if r.c.session.profile != nil {
		defer r.c.session.profile.BeginPoll("Ready").End()
	}
	r.c.session.collectives.RunOperators()
	if r.pending() && !r.r.Progress() {
		r.c.p2p.Idle(NoRank)
	}
	if !r.pending() {
		return true
	}
	r.r.Missed("Ready")
	return false
}

// TestInVain is Ready for a transfer that has ended because its peer has finished,
// and which the program still takes to be pending.
func (c *Comm) TestInVain(peer, tag int, sending bool) {
	c.e.BeginTest()
	defer c.e.EndTest()
	if c.session.profile != nil {
		defer c.session.profile.BeginPoll("Ready").End()
	}
	c.session.collectives.RunOperators()
	if !c.e.Progress() {
		c.p2p.Idle(NoRank)
	}
	c.p2p.Missed("Ready", peer, tag, sending)
}

// awaitOrCancel waits, with the lock held, until r is done. If ctx ends first it cancels r.
func (c *Comm) awaitOrCancel(ctx context.Context, op string, r *engine.Request) {
	if err := c.session.collectives.Wait(ctx, op, r); err != nil {
		r.Cancel(err)
		_ = c.session.collectives.Wait(context.Background(), op, r) // only a context makes it fail
	}
}

// complete is awaitOrCancel that also releases r, and returns its outcome.
func (c *Comm) complete(ctx context.Context, op string, r *engine.Request) (Status, error) {
	c.awaitOrCancel(ctx, op, r)
	status, err := statusOf(r), r.Err
	r.Release()
	return status, err
}
