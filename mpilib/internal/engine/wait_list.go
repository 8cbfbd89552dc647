package engine

import "time"

// A WaitList remembers where the completed requests are in a long list of the program's, so
// that each wait for one of them need not read the whole list. The program may change its list
// between waits. So the caller checks each position, and reads the list before it blocks.
type WaitList struct {
	// Last is the position that the latest wait gave, where the program may have put a new request.
	Last int
	// Read counts the entries of all scans, by which tests measure growth.
	Read int

	e     *Engine
	key   uintptr
	ready []int32
	next  int  // in ready
	trust int  // positions that Next may give before the list must be read again
	size  int  // at the latest scan
	used  bool // since the last trim
}

// waitLists holds those of the lists that were last waited for.
type waitLists struct {
	lists  [4]WaitList
	oldest int
}

// WaitList returns what is known of the list at an address, which may be nothing.
func (e *Engine) WaitList(address uintptr) *WaitList {
	w := &e.waiting.lists
	for i := range w.lists {
		if l := &w.lists[i]; l.key == address {
			l.used = true
			return l
		}
	}
	l := &w.lists[w.oldest]
	w.oldest = (w.oldest + 1) % len(w.lists)
	l.e, l.key = e, address
	l.used, l.trust = true, 0
	return l
}

// BeginScan forgets every position, before the caller gives all of a list to Watch or Add.
func (l *WaitList) BeginScan(size int) {
	l.ready, l.next = l.ready[:0], 0
	l.size, l.trust = size, size
	l.Read += size
}

// Watch has a position added when r, which is pending, completes.
func (l *WaitList) Watch(r *Request, position int) {
	r.tracked = true
	r.waitList, r.position = l, int32(position)
}

// Add records the position of a request that has completed.
func (l *WaitList) Add(position int) {
	if len(l.ready)-l.next < l.trust { // Next would never come to more
		l.ready = append(l.ready, int32(position))
	}
}

// Next returns the earliest position that it has not yet given, or -1. So that no request is
// passed over for ever, it gives no more positions between two scans than the list has.
func (l *WaitList) Next() int {
	if l.trust == 0 || l.next == len(l.ready) {
		return -1
	}
	l.trust--
	l.next++
	return int(l.ready[l.next-1])
}

// Poll makes progress until Next has a position, but for less time than a scan would take.
// Like a wait it may release the lock.
func (l *WaitList) Poll() {
	const perEntry = 4 * time.Nanosecond
	e := l.e
	e.waiting.visits++
	end := time.Since(e.born) + time.Duration(l.size)*perEntry
	for l.trust > 0 && l.next == len(l.ready) {
		moved := e.advance()
		now := time.Since(e.born)
		if l.next < len(l.ready) || now >= end {
			return
		}
		if e.goroutineWaits() || !moved && e.policy.sharesCPU() {
			e.yield(yieldToThreads, now)
		}
	}
}

func (w *waitLists) trim() {
	for i := range w.lists {
		l := &w.lists[i]
		if !l.used {
			l.ready, l.next = nil, 0
			l.trust = 0
		}
		l.used = false
	}
}
