package rma

import (
	"context"
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// overtakeAfter is how long a claim of LockAll keeps its place behind a writer. Such claims come
// in any order, so two ranks could each hold a lock for whose writer the other waits.
const overtakeAfter = 20 * time.Millisecond

// A lockRequest is a claim on this rank's lock.
type lockRequest struct {
	rank      int
	exclusive bool
	number    uint64
}

// Lock waits for target's lock. Since any rank may hold it, the death of any
// rank ends the wait.
func (w *Window) Lock(ctx context.Context, op string, target int, exclusive bool) error {
	if _, claimed := w.locked[target]; claimed {
		return mpierr.Errorf(mpierr.ErrInvalid, "rank is %d, whose lock this rank already holds or waits for", target)
	}
	if err := w.comm.Err(); err != nil {
		return err
	}
	action := lockShared
	if exclusive {
		action = lockExclusive
	}
	grant := w.claim(target, action)
	err := w.table.Await(ctx, w.comm, op, target, arrival{grant})
	if err == nil {
		err = grant.Err
	}
	grant.OnDone(discard{})
	w.locked[target] = true
	if err != nil {
		w.giveUp(target)
	}
	return err
}

// claim asks for a target's lock, and returns the receive of the grant.
func (w *Window) claim(target int, action Action) *engine.Request {
	w.locked[target] = false
	grant := w.comm.PostRecv(engine.Service, &datatype.Buffer{}, target, grantTag)
	w.send(target, &message{action: action}, nil)
	return grant
}

type arrival struct{ request *engine.Request }

func (a arrival) Ready(bool) bool { return a.request.Done() }

func (a arrival) Blocking() *engine.Request { return a.request }

// Unlock flushes target and releases its lock, which it keeps only if ctx ends
// while transfers are still under way.
func (w *Window) Unlock(ctx context.Context, op string, target int) error {
	if !w.locked[target] {
		return mpierr.Errorf(mpierr.ErrInvalid, "rank is %d, whose lock this rank does not hold", target)
	}
	err := w.Flush(ctx, op, target)
	if err == nil || ctx.Err() == nil {
		w.giveUp(target)
	}
	return err
}

// ReleaseAll releases every lock that this rank holds, and returns the rank of one.
func (w *Window) ReleaseAll() (target int, held bool) {
	w.lockAll = false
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

// LockAll begins shared access to every rank. It waits for the locks of the memory that the program touches
// itself: this rank's, or with everyone set all. Any other is claimed by the first transfer that needs it,
// so a rank links only to those that it uses.
func (w *Window) LockAll(ctx context.Context, op string, everyone bool) error {
	w.lockFree.close()
	w.lockAll = true
	w.claimOnce(w.comm.Rank())
	for target := 0; everyone && target < w.comm.Size(); target++ {
		w.claimOnce(target)
	}
	for target := range w.locked {
		if err := w.table.Await(ctx, w.comm, op, target, w.queues[target]); err != nil {
			w.ReleaseAll()
			return err
		}
	}
	return w.comm.Err()
}

// Ready reports whether q may send.
func (q *queue) Ready(bool) bool { return q.grant == nil }

// Blocking returns what stall reports show for q.
func (q *queue) Blocking() *engine.Request { return q.grant }

// claimOnce claims a target's lock for LockAll, and holds its queue back until the answer.
func (w *Window) claimOnce(target int) {
	if _, claimed := w.locked[target]; claimed {
		return
	}
	q := w.queueTo(target)
	q.grant = w.claim(target, lockOneOfAll)
	q.grant.OnDone(admission{w, q})
}

// An admission lets a queue go on. If the claim has failed, so will its transfers.
type admission struct {
	w *Window
	q *queue
}

func (a admission) Completed(grant *engine.Request) {
	grant.Release()
	a.q.grant = nil
	a.w.pump(a.q)
}

// enqueue takes a claim on this rank's lock.
func (w *Window) enqueue(rank int, action Action) {
	w.claims++
	claim := lockRequest{rank, action == lockExclusive, w.claims}
	w.waiting = append(w.waiting, claim)
	w.grant()
	if action == lockOneOfAll && len(w.waiting) > 0 {
		time.AfterFunc(overtakeAfter, func() { w.overtake(claim) })
	}
}

// overtake moves a claim to the front, if it still waits. It takes the engine's lock.
func (w *Window) overtake(claim lockRequest) {
	w.comm.Engine().Lock()
	defer w.comm.Engine().Unlock()
	if i := slices.Index(w.waiting, claim); i > 0 {
		copy(w.waiting[1:], w.waiting[:i])
		w.waiting[0] = claim
		w.grant()
	}
}

// grant admits waiters from the front only, so readers cannot starve a writer.
func (w *Window) grant() {
	for len(w.waiting) > 0 {
		next := w.waiting[0]
		if len(w.holders) > 0 && (next.exclusive || w.holders[0].exclusive) {
			return
		}
		w.holders, w.waiting = append(w.holders, next), w.waiting[1:]
		w.reply(next.rank, grantTag, nil)
	}
}

// release drops a rank's request, whether it holds the lock or has given up
// waiting. Every request gets one grant, which in the second case is ignored.
func (w *Window) release(rank int) {
	theirs := func(c lockRequest) bool { return c.rank == rank }
	if slices.ContainsFunc(w.waiting, theirs) {
		w.reply(rank, grantTag, nil)
	}
	w.waiting, w.holders = slices.DeleteFunc(w.waiting, theirs), slices.DeleteFunc(w.holders, theirs)
	w.grant()
}
