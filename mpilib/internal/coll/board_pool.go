package coll

import (
	"slices"
	"sync"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/board"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// How many boards a rank may map.
const (
	maxBoards     = 64 // in use
	maxFirstAsked = 48 // of those, before the rest are kept for communicators that have proved busy
	maxIdleBoards = 4
)

// keepIdleFor is how long idle boards outlast the latest of them. A program that
// makes communicators more seldom than that does not notice what a new board costs.
const keepIdleFor = 250 * time.Millisecond

// A boardMemory is this rank's mapping of a board.
type boardMemory struct {
	*engine.Segment
	maker int // the peer whose ticket it has
}

// A boardPool counts the boards that a session uses, and keeps those of the latest closed
// communicators for the next ones. It is used without the engine's lock.
type boardPool struct {
	mu     sync.Mutex
	used   int
	idle   []*boardMemory // oldest first
	expiry *time.Timer    // calls trim
	closed bool
}

// get returns an idle board that suits, or else a new mapping. It returns nil if limit
// boards are in use, or if mapping fails.
func (p *boardPool) get(limit, maker int, suits func(*engine.Segment) bool, mapNew func() (*engine.Segment, error)) *boardMemory {
	m, allowed := p.reserve(limit, maker, suits)
	if m != nil || !allowed {
		return m
	}
	segment, err := mapNew()
	if err != nil { // for whatever reason, the ranks then use messages
		p.unreserve()
		return nil
	}
	return &boardMemory{segment, maker}
}

func (p *boardPool) reserve(limit, maker int, suits func(*engine.Segment) bool) (idle *boardMemory, allowed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.used >= limit {
		return nil, false
	}
	p.used++
	for i, m := range p.idle {
		if m.maker == maker && suits(m.Segment) {
			p.idle = slices.Delete(p.idle, i, i+1)
			return m, true
		}
	}
	return nil, true
}

func (p *boardPool) unreserve() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.used--
}

// discard unmaps a board on which the ranks have not all agreed. It ignores nil.
func (p *boardPool) discard(m *boardMemory) {
	if m != nil {
		m.Close()
		p.unreserve()
	}
}

// put takes back a board that this rank has finished with. Others may still be using it.
func (p *boardPool) put(m *boardMemory) {
	board.Leave(m.Bytes)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.used--
	if p.closed {
		m.Close()
		return
	}
	p.idle = append(p.idle, m)
	if len(p.idle) > maxIdleBoards {
		p.idle[0].Close()
		p.idle = slices.Delete(p.idle, 0, 1)
	}
	if p.expiry == nil {
		p.expiry = time.AfterFunc(keepIdleFor, p.trim)
	} else {
		p.expiry.Reset(keepIdleFor)
	}
}

// trim unmaps the idle boards.
func (p *boardPool) trim() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.idle {
		m.Close()
	}
	p.idle = nil
}

// close unmaps the idle boards, and any that are put later.
func (p *boardPool) close() {
	p.mu.Lock()
	p.closed = true
	if p.expiry != nil {
		p.expiry.Stop()
	}
	p.mu.Unlock()
	p.trim()
}
