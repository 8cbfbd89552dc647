package engine

import (
	"slices"
)

// keptSlots is how many entries a pool or a table keeps however idle it is.
const keptSlots = 256

// trim gives the collector whatever has not been used since the last trim.
func (e *Engine) trim() {
	e.requests.trim()
	e.frames.trim()
	if len(e.taken) > keptSlots {
		e.markOvertaken()
	}
	e.dropRemainders()
	e.reportUnused()
	e.forgetEnded()
	s := &e.waiting
	if len(s.idle) > keptSlots {
		s.idle = slices.Clone(s.idle[:keptSlots])
	}
	s.parked = shrunk(s.parked)
	s.tested = shrunk(s.tested)
	s.ready = shrunk(s.ready)
	s.lists.trim()
	e.copies = shrunk(e.copies)
	e.cancelled = shrunk(e.cancelled)
	e.completed = shrunk(e.completed)
	e.backlog = shrunk(e.backlog)
}

// shrunk returns s without what lies beyond its length.
func shrunk[T any](s []T) []T {
	if cap(s) > keptSlots+2*len(s) {
		return append([]T(nil), s...)
	}
	clear(s[len(s):cap(s)])
	return s
}

func (p *requestPool) trim() {
	owned := p.idleOwned
	for i := 0; i < keptSlots && owned != nil; i++ {
		owned = owned.next
	}
	if owned != nil {
		owned.next = nil
	}
	// A pool that is nearly all in use has too little to give to be worth a walk.
	if len(p.all) <= keptSlots || !p.hasIdle(p.size/32) {
		return
	}
	p.steps += len(p.all)
	p.idle, p.filled = nil, keptSlots
	for i, r := range slices.Backward(p.all) { // so that the lowest are used first
		switch {
		case r == nil || r.state != free:
		case i >= keptSlots && r.trimmedAt == r.Generation():
			p.all[i], r.next = nil, nil
			p.size--
		default:
			r.trimmedAt = r.Generation()
			r.next, p.idle = p.idle, r
		}
	}
	p.forgetFree()
	n := len(p.all)
	for p.all[n-1] == nil {
		n--
	}
	p.all = shrunk(p.all[:n])
}

func (p *requestPool) hasIdle(n int) bool {
	for r := p.idle; r != nil && n > 0; r = r.next {
		p.steps++
		n--
	}
	return n == 0
}

func (p *framePool) trim() {
	for class := range p.free {
		list := &p.free[class]
		for range list.unused {
			f := list.pop()
			p.bytes -= frameOverhead + cap(f.payload)
		}
		list.unused = list.length
	}
}
