package mpi

import (
	"context"
	"errors"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// Request is an operation in flight. Its buffers belong to the library until a
// wait reports that it has completed, with or without an error. That consumes
// the request: another wait for it, or for a copy, gives [ErrInvalid]. The zero
// value is complete, and can be waited for any number of times.
type Request struct {
	c          *Comm
	r          *engine.Request
	generation uint32
}

// newRequest wraps r, with the lock held. A wait releases it.
func (c *Comm) newRequest(r *engine.Request) Request { return Request{c, r, r.Generation()} }

// failedRequest returns a request whose wait gives err. It is called without the lock.
func (c *Comm) failedRequest(op string, err error) Request {
	c.e.Lock()
	defer c.e.Unlock()
	r := c.c.NewRequest(op, nil)
	r.Complete(err)
	return c.newRequest(r)
}

func (r Request) live() bool { return r.r.Generation() == r.generation }

// outcome is what a consumed request leaves, to be dressed once the lock is released.
type outcome struct {
	c         *Comm
	op        string
	peer, tag int
	err       error
}

func (o *outcome) error() error {
	if o.err == nil {
		return nil
	}
	return o.c.opError(o.op, o.peer, o.tag, o.err)
}

// consume releases a request that is done, and fills in o only if it failed.
func (r Request) consume(op string, o *outcome) Status {
	if !r.live() {
		*o = outcome{r.c, op, NoRank, AnyTag, errSpentRequest}
		return Status{}
	}
	status := statusOf(r.r)
	if r.r.Err != nil {
		r.describe(r.r.Op, r.r.Err, o)
	}
	r.r.Release()
	return status
}

func (r Request) describe(op string, err error, o *outcome) {
	*o = outcome{c: r.c, op: op, err: err}
	o.peer, o.tag = r.r.Target()
}

// await waits with the lock held, and fills in o if ctx ends first.
func (r Request) await(ctx context.Context, op string, o *outcome) bool {
	if !r.live() {
		return true
	}
	err := r.c.e.Wait(ctx, op, r.r)
	if err != nil {
		r.describe(op, err, o)
	}
	return err == nil
}

// Wait waits until the operation has completed, and consumes the request. If ctx
// ends first the request stays live, and its buffers in use.
func (r Request) Wait(ctx context.Context) (status Status, err error) {
	const op = "Wait"
	if r.r == nil {
		return Status{}, nil
	}
	if r.c.prof != nil {
		defer r.c.prof.Begin(op, 0).End()
	}
	var o outcome
	r.c.e.Lock()
	if r.await(ctx, op, &o) {
		status = r.consume(op, &o)
	}
	r.c.e.Unlock()
	return status, o.error()
}

// Cancel makes the wait for r return promptly: with [context.Canceled], unless the
// operation has completed. If the peer already knows of the transfer, as it does of
// any long or synchronous send, cancelling revokes the communicator.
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
	if peer, ok := errors.AsType[*engine.PeerError](plain(r.r.Err)); ok && peer.Fate == engine.Finished {
		r.r.Err = context.Canceled
	}
}

// Ready reports whether a wait for r would return at once. It does not consume r.
func (r Request) Ready() bool {
	if r.r == nil {
		return true
	}
	e := r.c.e
	e.Lock()
	defer e.Unlock()
	if r.live() && !r.r.Done() && !e.Progress() {
		r.c.c.Idle(NoRank)
	}
	return !r.live() || r.r.Done()
}

// WaitAll waits until every request has completed, consumes them all, and returns
// the first error of each kind, joined. If ctx ends first it consumes none.
func WaitAll(ctx context.Context, rs ...Request) error { return waitAll(ctx, "WaitAll", rs, nil) }

// WaitStatuses is [WaitAll] that also puts the status of rs[i] in st[i].
func WaitStatuses(ctx context.Context, rs []Request, st []Status) error {
	const op = "WaitStatuses"
	if len(st) < len(rs) {
		return looseError(op, invalid("st has room for %d statuses, but there are %d requests", len(st), len(rs)))
	}
	return waitAll(ctx, op, rs, st)
}

func waitAll(ctx context.Context, op string, rs []Request, st []Status) error {
	c, err := commOf(op, rs)
	if c == nil {
		clear(st[:min(len(st), len(rs))])
		return err
	}
	if c.prof != nil {
		defer c.prof.Begin(op, 0).End()
	}
	var o outcome
	c.e.Lock()
	for _, r := range rs {
		if r.r != nil && !r.r.Done() && !r.await(ctx, op, &o) {
			c.e.Unlock()
			return o.error()
		}
	}
	var failures []outcome
	for i, r := range rs {
		if st == nil && r.r != nil && r.live() && r.r.Err == nil {
			r.r.Release()
			continue
		}
		var status Status
		if r.r != nil {
			status = r.consume(op, &o)
		}
		if st != nil {
			st[i] = status
		}
		if o.err != nil {
			failures, o.err = append(failures, o), nil
		}
	}
	c.e.Unlock()
	return joinOutcomes(failures)
}

// WaitAny waits until one of the requests has completed, consumes it, zeroes its
// entry and returns its index. The index is -1 if every entry is zero, or if ctx
// ends first.
func WaitAny(ctx context.Context, rs []Request) (int, Status, error) {
	var index [1]int
	var status [1]Status
	n, err := waitSome(ctx, "WaitAny", rs, index[:], status[:])
	if n == 0 {
		return -1, Status{}, err
	}
	return index[0], status[0], err
}

// WaitSome waits until at least one of the requests has completed, and consumes
// and zeroes all that have, up to len(indices). It puts their positions in
// indices, their statuses in st unless that is nil, and returns how many there
// are, with their errors joined. It returns 0 if every entry is zero, or if ctx
// ends first.
func WaitSome(ctx context.Context, rs []Request, indices []int, st []Status) (int, error) {
	const op = "WaitSome"
	switch {
	case len(indices) == 0 && len(rs) > 0:
		return 0, looseError(op, invalid("indices is empty"))
	case st != nil && len(st) < len(indices):
		return 0, looseError(op, invalid("st has room for %d statuses, but indices for %d", len(st), len(indices)))
	}
	return waitSome(ctx, op, rs, indices, st)
}

func waitSome(ctx context.Context, op string, rs []Request, indices []int, st []Status) (n int, err error) {
	c, err := commOf(op, rs)
	if c == nil {
		return 0, err
	}
	if c.prof != nil {
		defer c.prof.Begin(op, 0).End()
	}
	var o outcome
	var failures []outcome
	c.e.Lock()
	for n == 0 && err == nil {
		var pending *engine.Request
		for i := 0; i < len(rs) && n < len(indices); i++ {
			switch r := rs[i]; {
			case r.r == nil:
			case r.live() && !r.r.Done():
				pending = r.r
			default:
				status := r.consume(op, &o)
				if st != nil {
					st[n] = status
				}
				if o.err != nil {
					failures, o.err = append(failures, o), nil
				}
				rs[i], indices[n] = Request{}, i
				n++
			}
		}
		if n == 0 {
			err = c.e.WaitAny(ctx, op, pending)
		}
	}
	c.e.Unlock()
	if err != nil {
		return 0, c.opError(op, NoRank, AnyTag, err)
	}
	return n, joinOutcomes(failures)
}

// commOf returns the communicator of some request, or nil if there is none or
// they cannot be waited for together.
func commOf(op string, rs []Request) (c *Comm, err error) {
	for _, r := range rs {
		switch {
		case r.c == c || r.r == nil:
		case c == nil:
			c = r.c
		case r.c.e != c.e:
			return nil, c.opError(op, NoRank, AnyTag, errMixedRanks)
		}
	}
	return c, nil
}

func joinOutcomes(failures []outcome) error {
	if len(failures) == 0 {
		return nil
	}
	// A failed rank or a revocation ends many requests with one cause.
	errs := []error{failures[0].error()}
	for i := 1; i < len(failures); i++ {
		if !sameKind(failures[i].err, failures[:i]) {
			errs = append(errs, failures[i].error())
		}
	}
	if len(errs) == 1 {
		return errs[0]
	}
	return errors.Join(errs...)
}

func sameKind(err error, earlier []outcome) bool {
	kinds := []error{ErrTruncated, ErrType, ErrMismatch, ErrInvalid, ErrRankFailed, ErrRevoked, ErrClosed, context.Canceled}
	for _, kind := range kinds {
		if errors.Is(plain(err), kind) {
			return slices.ContainsFunc(earlier, func(o outcome) bool { return errors.Is(plain(o.err), kind) })
		}
	}
	return false
}

// looseError is opError for a call that has no communicator.
func looseError(op string, err error) error {
	return &OpError{Op: op, Rank: NoRank, Peer: NoRank, Tag: AnyTag, Err: err}
}
