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
	f := &flush{w: w, target: target, before: w.started}
	f.request = w.comm.NewRequest(op, f)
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
	request := w.StartFlush(op, target)
	defer request.Release()
	if err := w.comm.Engine().Wait(ctx, op, request); err != nil {
		request.Abandon(err)
	}
	return request.Err
}

func (f *flush) covers(t *Transfer) bool {
	return t.number < f.before && (f.target == Everyone || f.target == t.Target)
}

// count notes that t has finished, and reports whether that completes f.
func (f *flush) count(t *Transfer) bool {
	if f.covers(t) {
		if f.left--; f.left == 0 {
			f.complete()
		}
	}
	return f.left == 0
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

// Lock waits for target's lock. Since any rank may hold it, the death of any
// rank ends the wait.
func (w *Window) Lock(ctx context.Context, op string, target int, exclusive bool) error {
	if _, claimed := w.locked[target]; claimed {
		return engine.Errorf(engine.ErrInvalid, "rank is %d, whose lock this rank already holds or waits for", target)
	}
	if err := w.comm.Err(); err != nil {
		return err
	}
	w.locked[target] = false
	grant := w.comm.PostRecv(engine.Service, &engine.Data{}, target, grantTag)
	m := message{action: lockShared}
	if exclusive {
		m.action = lockExclusive
	}
	w.send(target, &m, nil)

	err := w.comm.Await(ctx, op, target, arrival{grant})
	if err == nil {
		err = grant.Err
	}
	grant.OnDone(discard{})
	if w.locked[target] = true; err != nil {
		w.giveUp(target)
	}
	return err
}

type arrival struct{ request *engine.Request }

func (a arrival) Ready(bool) bool { return a.request.Done() }

// Unlock flushes target and releases its lock, which it keeps only if ctx ends
// while transfers are still under way.
func (w *Window) Unlock(ctx context.Context, op string, target int) error {
	if !w.locked[target] {
		return engine.Errorf(engine.ErrInvalid, "rank is %d, whose lock this rank does not hold", target)
	}
	err := w.Flush(ctx, op, target)
	if err == nil || ctx.Err() == nil {
		w.giveUp(target)
	}
	return err
}

// ReleaseAll releases every lock that this rank holds, and returns the rank of one.
func (w *Window) ReleaseAll() (target int, held bool) {
	for target = range w.locked {
		held = true
		w.giveUp(target)
	}
	return target, held
}

func (w *Window) giveUp(target int) {
	delete(w.locked, target)
	w.send(target, &message{action: unlock}, nil)
}
