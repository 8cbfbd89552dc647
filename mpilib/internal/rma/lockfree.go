package rma

import (
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/gompi-hpc/gompi/internal/goruntime"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// Taking the engine's lock costs more than a short access to mapped memory. So once a program
// has made a run of those, the next ones and their flushes do without it, until
//
//   - a transfer starts or is refused, which later calls must wait for or report
//   - the window is revoked or detached, or a rank dies or finishes
//   - lockFreeTerm has passed
//
// An access runs pinned from its look at the flag to its end, so Detach can wait for it.
// Now and then one is declined, and the caller polls as it takes the way with the lock.

// lockFreeTerm bounds how long accesses go unseen by the search for stalls.
const lockFreeTerm = 100 * time.Millisecond

// LockFree is the part of a Window whose methods do not need the engine's lock.
// Each does nothing and returns false if the caller has to take the way that does.
type LockFree struct {
	open atomic.Bool

	parts []Part // Window.mapped, which Detach leaves here
	rank  int
	equal equality
	used  bool // by the binding; C programs never come here

	copies, updates tally // with the lock or without, since one polled
	stores          tally // without it, since the last fence

	// These need the lock.
	probe  *engine.Request // for a message that never comes, so that the engine ends it with the window
	expiry *time.Timer
	opened bool // so an access may be under way
	barred bool // for good
}

// A tally counts calls. Goroutines race on it, since a count that is lost only delays a poll.
type tally struct{ n int }

// add counts a call, unless the limit has been reached.
//
//go:norace
func (t *tally) add(limit int) bool {
	n := t.n
	if n >= limit {
		return false
	}
	t.n = n + 1
	return true
}

//go:norace
func (t *tally) set(n int) { t.n = n }

//go:norace
func (t *tally) isZero() bool { return t.n == 0 }

// holds reports whether a rank has mapped memory with such a run.
func (l *LockFree) holds(target, offset, length int) bool {
	return uint(target) < uint(len(l.parts)) && offset >= 0 && offset <= len(l.parts[target].Bytes)-length
}

// Copy reads or writes a run of a target's memory. It declines any mistake.
func (l *LockFree) Copy(action Action, target, offset int, buffer []byte) bool {
	if len(buffer) > maxShort || !l.holds(target, offset, len(buffer)) {
		return false
	}
	goruntime.Pin()
	allowed := l.open.Load() && l.copies.add(progressEvery)
	if allowed {
		copyRun(action, buffer, l.parts[target].Bytes[offset:])
	}
	if action != Read {
		l.stores.set(1)
	}
	goruntime.Unpin()
	return allowed
}

// Update is [Window.TryAtomic]. It declines an element that does not exist.
func (l *LockFree) Update(a *Access, operand, previous []byte) bool {
	if !l.holds(a.target, a.offset, len(previous)) {
		return false
	}
	goruntime.Pin()
	done := l.open.Load() && l.updates.add(pollEvery) && l.parts[a.target].tryUpdate(l.rank, l.equal, a, operand, previous)
	l.stores.set(1)
	goruntime.Unpin()
	return done
}

// Add is Update for a sum of 64-bit integers, as in a shared counter. It needs half the instructions.
func (l *LockFree) Add(target, offset int, v uint64) (previous uint64, done bool) {
	if !l.holds(target, offset, 8) {
		return 0, false
	}
	part := &l.parts[target]
	goruntime.Pin()
	done = l.open.Load() && l.updates.add(pollEvery) && part.lockIfFree(l.rank)
	if done {
		counter := (*uint64)(unsafe.Pointer(&part.Bytes[offset]))
		previous = *counter
		*counter = previous + v
		part.unlock()
		l.stores.set(1)
	}
	goruntime.Unpin()
	return previous, done
}

// Flush orders the caller's stores before its later loads. There is nothing else to wait for.
func (l *LockFree) Flush() bool {
	if !l.open.Load() {
		return false
	}
	// x86 keeps every other order by itself, and a thread can lose sight of its count only once its stores are visible.
	if runtime.GOARCH == "amd64" && l.stores.isZero() {
		return true
	}
	l.stores.set(0)
	var fence atomic.Bool
	fence.Store(true)
	return fence.Load()
}

// LockFree needs no lock. It must be called before any access, or else all of them take the lock.
func (w *Window) LockFree() *LockFree {
	w.lockFree.used = true
	return &w.lockFree
}

func (w *Window) openLockFree() {
	l := &w.lockFree
	idle := len(w.pending) == 0 && w.err == nil && w.comm.Err() == nil
	if w.mapped == nil || !l.used || l.probe != nil || l.barred || w.lockAll || !idle {
		return
	}
	l.probe = w.comm.PostProbe(engine.Service, l.rank, neverTag)
	l.probe.OnDone(probeEnd{l})
	l.expiry = time.AfterFunc(lockFreeTerm, func() {
		w.comm.Engine().Lock()
		defer w.comm.Engine().Unlock()
		l.close()
	})
	l.opened = true
	l.open.Store(true)
}

// close needs the lock. Accesses that have seen the flag may yet be under way.
func (l *LockFree) close() {
	if l.probe == nil {
		return
	}
	l.open.Store(false)
	l.expiry.Stop()
	l.probe.Complete(nil) // which counts as progress
	l.probe = nil
}

// EndLockFree has all later access take the lock, and waits for any that is under way without it.
func (w *Window) EndLockFree() {
	l := &w.lockFree
	l.barred = true
	l.close()
	if l.opened {
		goruntime.AwaitPinned()
		l.opened = false
	}
}

type probeEnd struct{ l *LockFree }

func (p probeEnd) Completed(probe *engine.Request) {
	if p.l.probe == probe {
		p.l.close()
	}
	probe.Release()
}

// barLockFree leaves all access to the windows of a peer that has died or finished to the calls that check for that.
func (t *Table) barLockFree(peer int) {
	for _, w := range t.windows {
		if w.mapped != nil && !w.lockFree.barred && w.comm.RankOf(peer) != engine.NoRank {
			w.lockFree.barred = true
			w.lockFree.close()
		}
	}
}
