package coll

import "runtime"

// Starting a goroutine and growing its stack takes longer than a short collective. So a
// session keeps one whose work has ended, for the next worker of any communicator.

// spareGoroutine is guarded by the engine's lock.
type spareGoroutine struct {
	waiting bool
	stopped bool           // none is kept any more
	next    chan *Sequence // has room for one; nil ends the goroutine
}

// startWorker has a goroutine run the queued tasks. The lock is held.
func (s *Sequence) startWorker() {
	if !s.table.spare.give(s) {
		go s.worker.run()
	}
}

// runWorkers is a goroutine that works for s, and then for any sequence while it is the spare one.
func (s *Sequence) runWorkers() {
	growStack()
	defer s.e.GuardFaults()()
	spare := &s.table.spare
	for next := s; next != nil && next.work(); {
		next = <-spare.next
	}
}

// give reports whether a goroutine was waiting, and so gets s.
func (g *spareGoroutine) give(s *Sequence) bool {
	if !g.waiting {
		return false
	}
	g.waiting = false
	g.next <- s
	return true
}

// keep reports whether the calling goroutine is now the spare one.
func (g *spareGoroutine) keep() bool {
	// While next is full, give would block.
	if g.waiting || g.stopped || len(g.next) > 0 {
		return false
	}
	g.waiting = true
	return true
}

// Stop ends the spare goroutine. Later workers keep none.
func (t *Table) Stop() {
	t.e.Lock()
	defer t.e.Unlock()
	t.spare.stopped = true
	t.spare.give(nil)
}

// growStack gives a new goroutine the stack that a collective needs. Go would double it
// several times, deep in the call, and each move would take longer than a short collective.
//
//go:noinline
func growStack() {
	var frame [6 << 10]byte
	runtime.KeepAlive(&frame)
}
