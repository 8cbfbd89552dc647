package core

import (
	"cmp"
	"context"
	"fmt"

	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/rma"
)

// Start begins an access. Its error surfaces in the next flush.
func (w *Window) Start(t *rma.Transfer) {
	if w.profile != nil {
		defer w.profile.Begin(t.Name, t.Place.Size()).End()
	}
	w.c.e.Lock()
	overlaps := w.access.OverwritesTarget(t)
	if !overlaps {
		w.access.Start(t)
	}
	w.c.e.Unlock()
	if overlaps {
		w.Refuse(t.Name, mpierr.Invalid("dst overlaps the region at"))
	}
}

// LockFree returns the calls that a program should try first, since they take no lock.
func (w *Window) LockFree() *rma.LockFree { return w.access.LockFree() }

// TryCopy starts a plain read or write of one run, which the target must have, if that needs
// no Transfer. Otherwise the caller must use Start.
func (w *Window) TryCopy(a *rma.Access, buffer []byte) bool {
	if w.profile != nil || w.closed.Load() {
		return false
	}
	w.c.e.Lock()
	started := w.access.TryCopy(a, buffer)
	w.c.e.Unlock()
	return started
}

// TryAtomic is Do for an atomic access to one element, if that needs no Transfer. Otherwise the caller must use Do.
func (w *Window) TryAtomic(ctx context.Context, a *rma.Access, operand, previous []byte) (tried bool, err error) {
	if w.profile != nil || w.closed.Load() {
		return false, nil
	}
	w.c.e.Lock()
	defer w.c.e.Unlock()
	return w.access.TryAtomic(ctx, a, operand, previous)
}

// StartUnchecked is Start that does not look for a result that overlaps the target. That
// search can be wrong for a layout whose copies interleave, as those of a typemap may.
func (w *Window) StartUnchecked(t *rma.Transfer) {
	if w.profile != nil {
		defer w.profile.Begin(t.Name, t.Place.Size()).End()
	}
	w.c.e.Lock()
	defer w.c.e.Unlock()
	w.access.Start(t)
}

// StartRequest is StartUnchecked with a request, which completes once the access has taken effect, and has its error.
func (w *Window) StartRequest(t *rma.Transfer) Request {
	if w.profile != nil {
		defer w.profile.Begin(t.Name, t.Place.Size()).End()
	}
	w.c.e.Lock()
	defer w.c.e.Unlock()
	return w.c.newRequest(w.access.StartRequest(t))
}

// Refuse reports the error of an access that could not start, and has the next flush return it.
func (w *Window) Refuse(op string, err error) {
	w.c.reportEarly(op, err) // no flush may follow
	w.c.e.Lock()
	defer w.c.e.Unlock()
	w.access.Refuse(fmt.Errorf("%s: %w", op, err))
}

// Do carries out an access. If ctx ends once the target may have seen it, the window is revoked.
func (w *Window) Do(ctx context.Context, t *rma.Transfer) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if w.profile != nil {
		defer w.profile.Begin(t.Name, t.Place.Size()).End()
	}
	w.c.e.Lock()
	defer w.c.e.Unlock()
	return w.access.Do(ctx, t)
}

// Flush waits until all access that this rank has started has taken effect,
// and returns the first error of any since the last flush.
func (w *Window) Flush(ctx context.Context, op string) error {
	if w.profile != nil {
		defer w.profile.Begin(op, 0).End()
	}
	closed := w.Err()
	err := w.flush(ctx, op)
	if closed != nil {
		return closed
	}
	return err
}

// StartFlush starts a Flush, which covers only the access started so far.
func (w *Window) StartFlush(op string) Request {
	w.c.e.Lock()
	defer w.c.e.Unlock()
	return w.c.newRequest(w.access.StartFlush(op, rma.Everyone))
}

func (w *Window) flush(ctx context.Context, op string) error {
	w.c.e.Lock()
	err := w.access.Flush(ctx, op, rma.Everyone)
	w.c.e.Unlock()
	return err
}

// Fence is a collective flush. If any rank's access failed, every rank gets the error.
func (w *Window) Fence(ctx context.Context, op string) error {
	if w.profile != nil {
		defer w.profile.Begin(op, 0).End()
	}
	if err := cmp.Or(w.Err(), ctx.Err()); err != nil {
		return w.c.SkipCollective(op, err)
	}
	return w.fence(ctx, op, nil)
}

func (w *Window) fence(ctx context.Context, op string, mistake error) error {
	local := cmp.Or(w.flush(ctx, op), mistake)
	return w.c.revokeIfCancelled(ctx, op, w.c.allOrNone(ctx, op, local))
}

// Lock waits until this rank holds the lock of the given rank's part.
func (w *Window) Lock(ctx context.Context, op string, rank int, exclusive bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if w.profile != nil {
		defer w.profile.Begin(op, 0).End()
	}
	w.c.e.Lock()
	defer w.c.e.Unlock()
	return w.access.Lock(ctx, op, rank, exclusive)
}

// Unlock flushes this rank's access to the given rank, and releases its lock.
func (w *Window) Unlock(ctx context.Context, op string, rank int) error {
	if w.profile != nil {
		defer w.profile.Begin(op, 0).End()
	}
	w.c.e.Lock()
	defer w.c.e.Unlock()
	return w.access.Unlock(ctx, op, rank)
}
