package rma

import (
	"context"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// Everyone, as a target of Flush, stands for all ranks.
const Everyone = engine.AnySource

// A flush waits for the transfers that began before it, so that other
// goroutines cannot keep it waiting by starting more.
type flush struct {
	w       *Window
	target  int
	before  uint64
	left    int
	request *engine.Request
}

// StartFlush returns a request that completes once the transfers to target that
// have been started are finished, with the first error of any transfer that no
// flush has reported. Cancelling it leaves the transfers under way.
func (w *Window) StartFlush(op string, target int) *engine.Request {
	w.promoteShort()
	f := &flush{w: w, target: target, before: w.started}
	f.request = w.comm.NewServiceRequest(op, f)
	for _, t := range w.pending {
		if f.covers(t) {
			f.left++
			f.request.Describe(t.Target, engine.AnyTag)
		}
	}
	if f.left == 0 {
		f.complete()
	} else {
		w.flushes = append(w.flushes, f)
	}
	return f.request
}

// Flush waits for StartFlush.
func (w *Window) Flush(ctx context.Context, op string, target int) error {
	if w.short.length > 0 && !w.tryFinishShort() {
		w.promoteShort()
	}
	if len(w.pending) == 0 && w.err == nil && w.comm.Err() == nil {
		w.comm.Engine().NoteProgress()
		return nil
	}
	request := w.StartFlush(op, target)
	defer request.Release()
	if err := w.comm.Engine().Wait(ctx, op, request); err != nil {
		request.Abandon(err)
	}
	return request.Err
}

// UsesBuffers reports whether a transfer to target has yet to read or write a buffer of the program's.
func (w *Window) UsesBuffers(target int) bool {
	w.promoteShort()
	return slices.ContainsFunc(w.pending, func(t *Transfer) bool {
		return (target == Everyone || target == t.Target) && (t.Fetch || t.bulk || t.sent < t.Place.Size())
	})
}

func (f *flush) covers(t *Transfer) bool {
	return t.number < f.before && (f.target == Everyone || f.target == t.Target)
}

// count notes that t has finished, and reports whether that completes f.
func (f *flush) count(t *Transfer) bool {
	if f.covers(t) {
		f.left--
		if f.left == 0 {
			f.complete()
		}
	}
	return f.left == 0
}

func (f *flush) Blocking() *engine.Request {
	for _, t := range f.w.pending {
		if f.covers(t) && t.Blocking() != nil {
			return t.Blocking()
		}
	}
	return nil
}

func (f *flush) complete() {
	f.request.Describe(engine.NoRank, engine.AnyTag) // the error may be another target's
	f.w.Refuse(f.w.comm.Err())
	f.request.Complete(f.w.err)
	f.w.err = nil
}

func (f *flush) Cancel(cause error) {
	f.w.flushes = slices.DeleteFunc(f.w.flushes, func(other *flush) bool { return other == f })
	f.request.Complete(cause)
}
