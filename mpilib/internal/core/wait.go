package core

import (
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// The waits return each error as an *Error, since only the request knows its call.

// A failure is what a wait keeps of an error until it has released the lock, and can report it.
type failure struct {
	c         *Comm
	op        string
	peer, tag int
	err       error
}

func (f *failure) report() *Error {
	if f.err == nil {
		return nil
	}
	return f.c.Report(f.op, f.peer, f.tag, f.err)
}

func reportAll(failures []failure) (errs []*Error) {
	for i := range failures {
		errs = append(errs, failures[i].report())
	}
	return errs
}

func (r Request) failure(op string, err error) failure {
	peer, tag := r.r.Target()
	return failure{r.c, op, peer, tag, err}
}

// consume releases a request that is not pending. It sets f only if the request failed.
func (r Request) consume(op string, f *failure) Status {
	if !r.live() {
		*f = failure{r.c, op, NoRank, AnyTag, errSpentRequest}
		return Status{}
	}
	status := statusOf(r.r)
	if r.r.Err != nil {
		*f = r.failure(r.r.Op, r.r.Err)
	}
	r.r.Release()
	return status
}

// await waits with the lock held. If ctx ends first, it sets f and returns false.
func (r Request) await(ctx context.Context, op string, f *failure) bool {
	if !r.pending() {
		return true
	}
	err := r.c.session.collectives.Wait(ctx, op, r.r)
	if err != nil {
		*f = r.failure(op, err)
	}
	return err == nil
}

// Wait waits until the operation has completed, and consumes the request. If ctx
// ends first the request stays live.
func (r Request) Wait(ctx context.Context, op string) (status Status, err *Error) {
	if r.r == nil {
		return Status{}, nil
	}
	if r.c.profile != nil {
		defer r.c.profile.Begin(op, 0).End()
	}
	var f failure
	r.c.e.Lock()
	if r.await(ctx, op, &f) {
		status = r.consume(op, &f)
	}
	r.c.e.Unlock()
	return status, f.report()
}

// WaitAll waits until every request has completed, and consumes them all. It gives
// each one's status to done, unless that is nil. If ctx ends first it consumes none.
// done runs with the engine's lock held.
func WaitAll(ctx context.Context, op string, rs []Request, done func(index int, status Status)) []*Error {
	c, err := commOf(op, rs)
	if err != nil {
		return []*Error{err}
	}
	if c == nil {
		return reportAll(consumeAll(op, rs, done))
	}
	if c.profile != nil {
		defer c.profile.Begin(op, 0).End()
	}
	var f failure
	c.e.Lock()
	for _, r := range rs {
		if !r.await(ctx, op, &f) {
			c.e.Unlock()
			return []*Error{f.report()}
		}
	}
	failures := consumeAll(op, rs, done)
	c.e.Unlock()
	return reportAll(failures)
}

func consumeAll(op string, rs []Request, done func(index int, status Status)) (failures []failure) {
	for i, r := range rs {
		if done == nil && r.r != nil && r.live() && r.r.Err == nil {
			r.r.Release() // the usual case, with no status to make
			continue
		}
		var status Status
		var f failure
		if r.r != nil {
			status = r.consume(op, &f)
		}
		if done != nil {
			done(i, status)
		}
		if f.err != nil {
			failures = append(failures, f)
		}
	}
	return failures
}

// WaitUntilFailure waits for the requests in order, consumes them, and stores their statuses. It returns how
// many have succeeded, and leaves the first that fails, and those after it, unconsumed. None is zero.
func WaitUntilFailure(op string, rs []Request, statuses []Status) int {
	c := rs[0].c
	if c.profile != nil {
		defer c.profile.Begin(op, 0).End()
	}
	c.e.Lock()
	defer c.e.Unlock()
	for i := range rs {
		r := &rs[i]
		if r.pending() {
			_ = c.session.collectives.Wait(context.Background(), op, r.r) // only a context makes it fail
		}
		if !r.live() || r.r.Err != nil {
			return i
		}
		statuses[i].set(r.r)
		r.r.Release()
	}
	return len(rs)
}

// WaitSome waits until at least one of the requests has completed, and consumes and
// zeroes all that have, up to limit. It gives each one's status to done, which runs
// with the engine's lock held. It consumes none if every entry is zero, or if ctx ends first.
func WaitSome(ctx context.Context, op string, rs []Request, limit int, done func(index int, status Status)) []*Error {
	c, err := commOf(op, rs)
	if err != nil {
		return []*Error{err}
	}
	if c == nil {
		return nil
	}
	if c.profile != nil {
		defer c.profile.Begin(op, 0).End()
	}
	var failures []failure
	c.e.Lock()
	for consumed := 0; ; {
		var example *engine.Request
		for i := 0; i < len(rs) && consumed < limit; i++ {
			if rs[i].pending() {
				example = rs[i].r
			} else if rs[i].r != nil {
				var f failure
				done(i, rs[i].consume(op, &f))
				if f.err != nil {
					failures = append(failures, f)
				}
				rs[i] = Request{}
				consumed++
			}
		}
		if consumed > 0 {
			break
		}
		if err := c.session.collectives.WaitAny(ctx, op, example); err != nil {
			failures = append(failures, failure{c, op, NoRank, AnyTag, err})
			break
		}
	}
	c.e.Unlock()
	return reportAll(failures)
}

// commOf returns the communicator of some request, or nil if all are zero.
func commOf(op string, rs []Request) (c *Comm, err *Error) {
	for _, r := range rs {
		switch {
		case r.c == c || r.r == nil:
		case c == nil:
			c = r.c
		case r.c.e != c.e:
			return nil, c.Report(op, NoRank, AnyTag, errMixedRanks)
		}
	}
	return c, nil
}
