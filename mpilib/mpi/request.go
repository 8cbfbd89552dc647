package mpi

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
)

// Request is an operation in flight. Its buffers belong to the library until a
// wait reports that it has completed, with or without an error. That consumes
// the request: another wait for it, or for a copy, gives [ErrInvalid]. The zero
// value is complete, and can be waited for any number of times.
type Request core.Request

// coreRequests returns rs itself, as the type that a Request is defined as.
func coreRequests(rs []Request) []core.Request {
	return unsafe.Slice((*core.Request)(unsafe.SliceData(rs)), len(rs))
}

// Wait waits until the operation has completed, and consumes the request. If ctx
// ends first the request stays live, and its buffers in use.
func (r Request) Wait(ctx context.Context) (Status, error) {
	st, failure := core.Request(r).Wait(ctx, "Wait")
	return publicStatus(st), publicError(failure)
}

// Cancel makes the wait for r return promptly: with [context.Canceled], unless the
// operation completes. A receive loses no message, and a send that is cancelled
// is never received.
func (r Request) Cancel() { core.Request(r).Cancel() }

// Ready reports whether a wait for r would return at once. It does not consume r.
func (r Request) Ready() bool { return core.Request(r).Ready() }

// WaitAll waits until every request has completed, consumes them all, and returns
// the first error of each kind, joined. If ctx ends first it consumes none.
func WaitAll(ctx context.Context, rs ...Request) error {
	return joinErrors(core.WaitAll(ctx, "WaitAll", coreRequests(rs), nil))
}

// WaitStatuses is [WaitAll] that also puts the status of rs[i] in st[i].
func WaitStatuses(ctx context.Context, rs []Request, st []Status) error {
	const op = "WaitStatuses"
	if len(st) < len(rs) {
		return refuseWait(op, rs, invalid("st has room for %d statuses, but there are %d requests", len(st), len(rs)))
	}
	return joinErrors(core.WaitAll(ctx, op, coreRequests(rs), func(i int, s core.Status) { st[i] = publicStatus(s) }))
}

// WaitAny waits until one of the requests has completed, consumes it, zeroes its
// entry and returns its index. The index is -1 if every entry is zero, or if ctx
// ends first. If several have completed, it may take any of them.
func WaitAny(ctx context.Context, rs []Request) (int, Status, error) {
	index, status := -1, Status{}
	errs := core.WaitAny(ctx, "WaitAny", coreRequests(rs), func(i int, s core.Status) {
		index, status = i, publicStatus(s)
	})
	return index, status, joinErrors(errs)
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
		return 0, refuseWait(op, rs, invalid("indices is empty"))
	case st != nil && len(st) < len(indices):
		return 0, refuseWait(op, rs, invalid("st has room for %d statuses, but indices for %d", len(st), len(indices)))
	}
	n := 0
	errs := core.WaitSome(ctx, op, coreRequests(rs), len(indices), func(i int, s core.Status) {
		indices[n] = i
		if st != nil {
			st[n] = publicStatus(s)
		}
		n++
	})
	return n, joinErrors(errs)
}

// refuseWait returns the error of a wait for rs that has a wrong argument.
func refuseWait(op string, rs []Request, err error) error {
	var c *core.Comm
	for _, r := range coreRequests(rs) {
		c = cmp.Or(c, r.Comm())
	}
	return (*Comm)(c).callError(op, err)
}

// joinErrors returns the first of each kind. A failed rank or a revocation ends many requests with one cause.
func joinErrors(all []*core.Error) error {
	if len(all) == 0 {
		return nil
	}
	var errs []error
	for _, e := range all {
		if !sameKind(e, errs) {
			errs = append(errs, publicError(e))
		}
	}
	if len(errs) == 1 {
		return errs[0]
	}
	return errors.Join(errs...)
}

func sameKind(err error, earlier []error) bool {
	kinds := []error{ErrTruncated, ErrType, ErrMismatch, ErrInvalid, ErrRankFailed, ErrRevoked, ErrClosed, context.Canceled}
	for _, kind := range kinds {
		if errors.Is(err, kind) {
			return slices.ContainsFunc(earlier, func(other error) bool { return errors.Is(other, kind) })
		}
	}
	return false
}
