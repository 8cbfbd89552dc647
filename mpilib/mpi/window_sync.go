package mpi

import (
	"context"
)

// Flush waits until all access that this rank has started has taken effect,
// and returns the first error of any since the last Flush, Fence or Unlock. If
// ctx ends first, the access goes on.
func (w *Window[T]) Flush(ctx context.Context) error {
	const op = "Window.Flush"
	if w.lockFree.Flush() {
		return nil
	}
	return w.c.callError(op, w.core.Flush(ctx, op))
}

// Iflush starts a [Window.Flush], which covers only the access started so far.
// Cancelling it leaves that access under way.
func (w *Window[T]) Iflush() Request { return Request(w.core.StartFlush("Window.Iflush")) }

// Fence separates two phases: when it returns, all that any rank did to the
// window before its own Fence has taken effect, plain stores included. If any
// rank's access failed, every rank gets the error.
//
// It is collective.
func (w *Window[T]) Fence(ctx context.Context) error {
	const op = "Window.Fence"
	return w.c.callError(op, w.core.Fence(ctx, op))
}

// Lock waits until this rank alone holds the lock of the given rank's part,
// which may be its own. The lock binds only those who take it, and belongs to
// the rank, not to a goroutine. Waiters are served in order of arrival.
func (w *Window[T]) Lock(ctx context.Context, rank int) error {
	return w.lock(ctx, "Window.Lock", rank, true)
}

// LockShared is like [Window.Lock], but admits other callers of LockShared.
func (w *Window[T]) LockShared(ctx context.Context, rank int) error {
	return w.lock(ctx, "Window.LockShared", rank, false)
}

func (w *Window[T]) lock(ctx context.Context, op string, rank int, exclusive bool) error {
	err := w.checkTarget(rank)
	if err == nil {
		err = w.core.Lock(ctx, op, rank, exclusive)
	}
	return w.c.opError(op, rank, AnyTag, err)
}

// Unlock waits until this rank's access to the given rank has taken effect, and
// releases a lock of either kind. It reports errors as [Window.Flush] does, and
// keeps the lock only if ctx ends first.
func (w *Window[T]) Unlock(ctx context.Context, rank int) error {
	const op = "Window.Unlock"
	err := w.checkTarget(rank)
	if err == nil {
		err = w.core.Unlock(ctx, op, rank)
	}
	return w.c.opError(op, rank, AnyTag, err)
}
