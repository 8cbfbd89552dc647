package core

import (
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/rma"
)

// These are the steps of MPI's epochs that Go's windows lack. The binding keeps track of which is open.

// Post lets the origins begin their access. Its request completes once each has called Complete.
func (w *Window) Post(op string, origins []int) Request {
	if w.profile != nil {
		defer w.profile.Begin(op, 0).End()
	}
	w.c.e.Lock()
	defer w.c.e.Unlock()
	w.access.Signal(rma.Posted, origins)
	return w.c.newRequest(w.access.Expect(op, rma.Completed, origins))
}

// AwaitPosts waits until each of the targets has called Post.
func (w *Window) AwaitPosts(ctx context.Context, op string, targets []int) error {
	if w.profile != nil {
		defer w.profile.Begin(op, 0).End()
	}
	w.c.e.Lock()
	defer w.c.e.Unlock()
	_, err := w.c.complete(ctx, op, w.access.Expect(op, rma.Posted, targets))
	return err
}

// Complete flushes, and then tells the targets that this rank's access is over.
func (w *Window) Complete(ctx context.Context, op string, targets []int) error {
	err := w.FlushTo(ctx, op, rma.Everyone)
	w.c.e.Lock()
	defer w.c.e.Unlock()
	w.access.Signal(rma.Completed, targets)
	return err
}

// LockAll takes a shared lock on every rank, each before any access to it takes effect. It waits
// for this rank's own, or for all if the program loads and stores in the others' parts.
func (w *Window) LockAll(ctx context.Context, op string, touchesAll bool) error {
	if w.profile != nil {
		defer w.profile.Begin(op, 0).End()
	}
	w.c.e.Lock()
	defer w.c.e.Unlock()
	return w.access.LockAll(ctx, op, touchesAll)
}

// UnlockAll flushes, and releases every lock that this rank holds.
func (w *Window) UnlockAll(ctx context.Context, op string) error {
	err := w.FlushTo(ctx, op, rma.Everyone)
	w.c.e.Lock()
	defer w.c.e.Unlock()
	w.access.ReleaseAll()
	return err
}

// FlushTo is Flush for the access to one rank, or to [rma.Everyone].
func (w *Window) FlushTo(ctx context.Context, op string, rank int) error {
	if w.profile != nil {
		defer w.profile.Begin(op, 0).End()
	}
	w.c.e.Lock()
	defer w.c.e.Unlock()
	flush := w.access.StartFlush(op, rank)
	if flush.Done() {
		w.serve()
	}
	_, err := w.c.complete(ctx, op, flush)
	return err
}

// FlushLocal is FlushTo that need not wait once the program's buffers are free.
func (w *Window) FlushLocal(ctx context.Context, op string, rank int) error {
	w.c.e.Lock()
	waits := w.access.UsesBuffers(rank)
	w.c.e.Unlock()
	if waits {
		return w.FlushTo(ctx, op, rank)
	}
	if w.profile != nil {
		defer w.profile.Begin(op, 0).End()
	}
	w.c.e.Lock()
	defer w.c.e.Unlock()
	w.serve()
	return nil
}

// Sync orders the program's own loads and stores against access to the window, as taking the engine's lock does.
func (w *Window) Sync() {
	if w.profile != nil {
		defer w.profile.BeginPoll("Win_sync").End()
	}
	w.c.e.Lock()
	defer w.c.e.Unlock()
	w.serve()
}

// serve is for a call that need not wait, but which programs repeat until another rank has changed the memory.
func (w *Window) serve() {
	w.c.session.collectives.RunOperators()
	if !w.c.e.Progress() {
		w.c.p2p.Idle(NoRank)
	}
}
