//go:build cgo

package binding

import (
	"context"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/rma"
)

// An accessEpoch is the call that lets a rank access others. All but a fence must be ended.
type accessEpoch string

const (
	noEpoch      accessEpoch = ""
	fenceEpoch   accessEpoch = "MPI_Win_fence"
	startEpoch   accessEpoch = "MPI_Win_start"
	lockEpoch    accessEpoch = "MPI_Win_lock"
	lockAllEpoch accessEpoch = "MPI_Win_lock_all"
)

// epochs say which synchronisations of a window are open on this rank.
type epochs struct {
	access   accessEpoch
	targets  []int        // of MPI_Win_start, in ascending order
	locks    map[int]bool // by target; false if MPI_MODE_NOCHECK has made the lock needless
	exposure *request     // of MPI_Win_post, or nil
}

func (e *epochs) checkNoAccess() {
	if e.access != noEpoch && e.access != fenceEpoch {
		raise(errRMASync, "the epoch that %s began on this window has not been ended", e.access)
	}
}

func (e *epochs) checkNoExposure() {
	if e.exposure != nil {
		raise(errRMASync, "the epoch that MPI_Win_post began on this window has not been ended; call MPI_Win_wait first")
	}
}

func (e *epochs) checkNoEpoch() {
	e.checkNoAccess()
	e.checkNoExposure()
}

// endAccess ends an epoch, which must be open.
func (e *epochs) endAccess(epoch accessEpoch) {
	if e.access != epoch {
		raise(errRMASync, "%s has begun no epoch on this window", epoch)
	}
	e.access = noEpoch
}

func (e *epochs) checkLocked(rank int) {
	if _, locked := e.locks[rank]; !locked {
		raise(errRMASync, "rank %d has not been locked by MPI_Win_lock", rank)
	}
}

// checkAccess refuses a target that no epoch covers.
func (e *epochs) checkAccess(rank int) {
	switch e.access {
	case noEpoch:
		raise(errRMASync, "no epoch is open on this window; call MPI_Win_fence, MPI_Win_start, MPI_Win_lock or MPI_Win_lock_all first")
	case startEpoch:
		if _, found := slices.BinarySearch(e.targets, rank); !found {
			raise(errRMASync, "rank %d is not in the group that MPI_Win_start was given", rank)
		}
	case lockEpoch:
		e.checkLocked(rank)
	}
}

// checkAssert refuses bits that are no assertion. One that does not apply to the call is ignored, as any may be.
func checkAssert(assert int) {
	known := constant("MPI_MODE_NOCHECK") | constant("MPI_MODE_NOSTORE") | constant("MPI_MODE_NOPUT") |
		constant("MPI_MODE_NOPRECEDE") | constant("MPI_MODE_NOSUCCEED")
	if assert&^known != 0 {
		raise(errAssert, "assert is %#x, which is no combination of a window's MPI_MODE_ constants", assert)
	}
}

// WinFence is MPI_Win_fence.
func (c *Call) WinFence(assert int, h Handle) {
	w := c.window(h)
	checkAssert(assert)
	w.checkNoEpoch()
	w.access = fenceEpoch
	if assert&constant("MPI_MODE_NOSUCCEED") != 0 {
		w.access = noEpoch
	}
	c.await(w, func() error { return w.core.Fence(forever, c.name) })
}

// ranksOf returns the window's ranks for a group, in ascending order.
func (w *window) ranksOf(group Handle) []int {
	ranks := groups.get(group).RanksIn(w.comm.core.Group())
	if i := slices.Index(ranks, core.NoRank); i >= 0 {
		raise(errGroup, "rank %d of the group is not in the window", i)
	}
	slices.Sort(ranks)
	return ranks
}

// WinPost is MPI_Win_post.
func (c *Call) WinPost(group Handle, assert int, h Handle) {
	w := c.window(h)
	origins := w.ranksOf(group)
	checkAssert(assert)
	w.checkNoExposure()
	w.exposure = newRequest(&w.comm, w.core.Post(c.name, origins))
	w.exposure.collective = true // so that a test fails if an origin has finalized
}

// WinStart is MPI_Win_start. It waits for each target's MPI_Win_post.
func (c *Call) WinStart(group Handle, assert int, h Handle) {
	w := c.window(h)
	targets := w.ranksOf(group)
	checkAssert(assert)
	w.checkNoAccess()
	c.await(w, func() error { return w.core.AwaitPosts(forever, c.name, targets) })
	w.access, w.targets = startEpoch, targets
}

// WinComplete is MPI_Win_complete.
func (c *Call) WinComplete(h Handle) {
	w := c.window(h)
	w.endAccess(startEpoch)
	targets := w.targets
	c.await(w, func() error { return w.core.Complete(forever, c.name, targets) })
}

func (w *window) openExposure() *request {
	if w.exposure == nil {
		raise(errRMASync, "MPI_Win_post has begun no epoch on this window")
	}
	return w.exposure
}

// WinWait is MPI_Win_wait.
func (c *Call) WinWait(h Handle) {
	w := c.window(h)
	r := w.openExposure()
	r.wait(c.name)
	w.exposure = nil
	checkRequest(r.err)
}

// WinTest is MPI_Win_test.
func (c *Call) WinTest(h Handle, flag Ref) {
	done := c.isComplete(c.window(h).openExposure())
	flag.setBool(done)
	if done {
		c.WinWait(h)
	}
}

func needsLock(assert int) bool {
	checkAssert(assert)
	return assert&constant("MPI_MODE_NOCHECK") == 0
}

// WinLock is MPI_Win_lock. It waits for the lock.
func (c *Call) WinLock(kind, rank, assert int, h Handle) {
	w := c.window(h)
	exclusive := kind == constant("MPI_LOCK_EXCLUSIVE")
	if !exclusive && kind != constant("MPI_LOCK_SHARED") {
		raise(errLockType, "lock_type is %d; it must be MPI_LOCK_EXCLUSIVE or MPI_LOCK_SHARED", kind)
	}
	needed := needsLock(assert)
	if !w.isTarget("rank", rank) {
		return
	}
	if w.access != lockEpoch {
		w.checkNoAccess()
	}
	if _, locked := w.locks[rank]; locked {
		raise(errRMASync, "this rank has already locked rank %d; call MPI_Win_unlock first", rank)
	}
	if needed {
		c.await(w, func() error { return w.core.Lock(forever, c.name, rank, exclusive) })
	}
	w.access = lockEpoch
	w.locks[rank] = needed
}

// WinUnlock is MPI_Win_unlock.
func (c *Call) WinUnlock(rank int, h Handle) {
	w := c.window(h)
	if !w.isTarget("rank", rank) {
		return
	}
	w.checkLocked(rank)
	taken := w.locks[rank]
	delete(w.locks, rank)
	if len(w.locks) == 0 {
		w.access = noEpoch
	}
	if !taken {
		c.await(w, func() error { return w.core.FlushTo(forever, c.name, rank) })
		return
	}
	c.await(w, func() error { return w.core.Unlock(forever, c.name, rank) })
	w.serveIfDirect(rank) // a flush does so itself
}

// serveIfDirect serves the other ranks after a call on memory that this rank has mapped, which need not wait. Programs poll with such calls.
func (w *window) serveIfDirect(rank int) {
	if rank == w.comm.core.Rank() || w.core.IsShared() {
		unlocked(w.core.Sync)
	}
}

// WinLockAll is MPI_Win_lock_all.
func (c *Call) WinLockAll(assert int, h Handle) {
	w := c.window(h)
	needed := needsLock(assert)
	w.checkNoAccess()
	if needed {
		c.await(w, func() error { return w.core.LockAll(forever, c.name, w.flavor == sharedFlavor) })
	}
	w.access = lockAllEpoch
}

// WinUnlockAll is MPI_Win_unlock_all.
func (c *Call) WinUnlockAll(h Handle) {
	w := c.window(h)
	w.endAccess(lockAllEpoch)
	c.await(w, func() error { return w.core.UnlockAll(forever, c.name) })
}

// flushWindow runs one of core's flushes for a rank, or for [rma.Everyone].
func (c *Call) flushWindow(w *window, flush func(context.Context, string, int) error, rank int) {
	if w.access != lockEpoch && w.access != lockAllEpoch {
		raise(errRMASync, "a flush needs an epoch of MPI_Win_lock or MPI_Win_lock_all")
	}
	c.await(w, func() error { return flush(forever, c.name, rank) })
}

// WinFlush is MPI_Win_flush.
func (c *Call) WinFlush(rank int, h Handle) {
	w := c.window(h)
	if w.isTarget("rank", rank) {
		c.flushWindow(w, w.core.FlushTo, rank)
	}
}

// WinFlushLocal is MPI_Win_flush_local.
func (c *Call) WinFlushLocal(rank int, h Handle) {
	w := c.window(h)
	if w.isTarget("rank", rank) {
		c.flushWindow(w, w.core.FlushLocal, rank)
	}
}

// WinFlushAll is MPI_Win_flush_all.
func (c *Call) WinFlushAll(h Handle) {
	w := c.window(h)
	c.flushWindow(w, w.core.FlushTo, rma.Everyone)
}

// WinFlushLocalAll is MPI_Win_flush_local_all.
func (c *Call) WinFlushLocalAll(h Handle) {
	w := c.window(h)
	c.flushWindow(w, w.core.FlushLocal, rma.Everyone)
}

// WinSync is MPI_Win_sync.
func (c *Call) WinSync(h Handle) { c.window(h).core.Sync() }
