package coll

import (
	"sync/atomic"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/cache"
)

const (
	lineSize   = 128 // what one processor's write may take from the others' caches
	postSlots  = 64  // how many phases a rank may run ahead of the slowest
	quickPolls = 40  // about a microsecond
	ringSize   = 256 << 10
	// maxPost leaves room in the ring for two open phases and the gap at its end.
	maxPost = ringSize / 4
)

// A pane is the part of a board that one rank writes.
type pane struct {
	finished atomic.Uint64 // the last phase whose posts this rank has stopped reading
	_        [lineSize - 8]byte
	awaited  atomic.Uint32 // set by a rank that goes to sleep waiting on this one
	waitsOn  atomic.Uint32 // 1 + the rank that this one sleeps waiting on
	_        [lineSize - 8]byte
	slots    [postSlots]slot
	ring     [ringSize]byte
}

// A slot announces a post, and holds it if it is short.
type slot struct {
	flag   atomic.Uint64
	inline [lineSize - 8]byte
}

// A board is a level whose ranks share memory. They go through the same series
// of phases. In each, any rank may post data in its own pane, and any may read
// the others' posts. All know the phase's width, so all know where its posts lie.
type board struct {
	*team // the same ranks, for what a board does not suit
	panes []pane
	share int // the most that one post can hold for each rank

	phases   uint64            // how many have begun
	head     uint64            // bytes of the ring ever used, gaps included
	heads    [postSlots]uint64 // head after each recent phase
	released uint64            // a phase that every rank is known to have finished
	freed    uint64            // head after that phase
	waiting  flagWait
	handover cache.Handover
}

// A phase is one round of posts.
type phase struct {
	number uint64
	end    uint64 // the board's head after it
	width  int
	common bool // every rank reads every post
}

func boardSize(ranks int) int { return ranks * int(unsafe.Sizeof(pane{})) }

func newBoard(t *team, memory []byte) *board {
	return &board{
		team:  t,
		panes: unsafe.Slice((*pane)(unsafe.Pointer(&memory[0])), t.size),
		share: maxPost / t.size &^ (minShare - 1),
	}
}

// more reports whether a loop over n bytes goes on at offset at. It runs once
// even when n is 0.
func (b *board) more(at, n int) bool { return (at == 0 || at < n) && b.lane.err == nil }

// next begins a phase in which each post is at most width bytes.
func (b *board) next(width int) phase {
	b.phases++
	if width > len(slot{}.inline) {
		room := uint64(roundUp(width, lineSize))
		if left := ringSize - b.head%ringSize; left < room {
			b.head += left
		}
		b.head += room
	}
	b.heads[b.phases%postSlots] = b.head
	return phase{number: b.phases, end: b.head, width: width}
}

// nextCommon is next for a phase in which every rank reads every post.
func (b *board) nextCommon(width int) phase {
	p := b.next(width)
	p.common = true
	return p
}

func (b *board) area(p phase, rank int) []byte {
	if p.width <= len(slot{}.inline) {
		return b.panes[rank].slots[p.number%postSlots].inline[:p.width]
	}
	start := (p.end - uint64(roundUp(p.width, lineSize))) % ringSize
	return b.panes[rank].ring[start:][:p.width]
}

// flag returns the value that announces a post. Only ranks that have made the
// same calls agree on it.
func (b *board) flag(p phase) uint64 { return b.lane.digest + p.number }

// claim waits until nobody reads what this rank's post will overwrite, and
// returns its memory.
func (b *board) claim(p phase) []byte {
	if p.number-b.released >= postSlots || p.end-b.freed > ringSize {
		b.reclaim(p)
	}
	if b.lane.err != nil {
		return b.lane.blank(p.width) // the real memory may still have readers
	}
	return b.area(p, b.rank)
}

func (b *board) reclaim(p phase) {
	// heads reaches this far back, even with the phase after p begun.
	needed := max(p.number+2, postSlots) - postSlots
	for needed < b.released || p.end-b.headAfter(needed) > ringSize {
		needed++
	}
	slowest := p.number - 1
	for i := range b.panes {
		if i == b.rank {
			continue
		}
		finished := &b.panes[i].finished
		if finished.Load() < needed {
			b.await(flagWait{b, i, i, finished, needed, true})
		}
		slowest = min(slowest, finished.Load())
	}
	b.released, b.freed = slowest, b.headAfter(slowest)
}

func (b *board) headAfter(number uint64) uint64 { return b.heads[number%postSlots] }

// publish shows the others what this rank has written since claim.
func (b *board) publish(p phase) {
	if b.lane.err == nil {
		b.panes[b.rank].slots[p.number%postSlots].flag.Store(b.flag(p))
		b.wakeWaiters()
		// Taking a later slot's line back from its last readers now saves waiting for it then.
		cache.WillWrite(unsafe.Pointer(&b.panes[b.rank].slots[(p.number+2)%postSlots]))
	}
}

// post publishes a copy of data, and returns the copy.
func (b *board) post(p phase, data []byte) []byte {
	area := b.claim(p)
	b.handover.Copy(area, data)
	b.publish(p)
	return area
}

// from waits for a rank's post, and returns it.
func (b *board) from(p phase, rank int) []byte {
	flag := &b.panes[rank].slots[p.number%postSlots].flag
	if rank != b.rank && flag.Load() != b.flag(p) {
		// Rank 0 moves on from a common phase only once all have posted, so it can
		// do all the waking. Then nobody sleeps twice, or needs a link to everyone.
		waker := rank
		if p.common && b.rank != 0 {
			waker = 0
		}
		b.await(flagWait{b, rank, waker, flag, b.flag(p), false})
	}
	if b.lane.err != nil {
		return b.lane.blank(p.width) // the real memory may still have a writer
	}
	return b.area(p, rank)
}

// finish lets the others reuse their posts of p and of earlier phases.
func (b *board) finish(p phase) {
	b.panes[b.rank].finished.Store(p.number)
	b.wakeWaiters()
}

func (b *board) wakeWaiters() {
	if b.panes[b.rank].awaited.Load() != 0 {
		b.wakeSlow()
	}
}

func (b *board) wakeSlow() {
	b.panes[b.rank].awaited.Store(0)
	for i := range b.panes {
		if b.panes[i].waitsOn.Load() == uint32(b.rank)+1 {
			b.lane.nudge(b.member(i))
		}
	}
}

func (b *board) await(w flagWait) {
	// A neighbour that is running posts sooner than the engine's wait can start and end.
	for i := 0; i < quickPolls && !b.lane.crowded; i++ {
		if w.Ready(false) {
			return
		}
		cache.Pause()
	}
	b.waiting = w
	b.lane.await(b.member(w.rank), &b.waiting)
	if waitsOn := &b.panes[b.rank].waitsOn; waitsOn.Load() != 0 {
		waitsOn.Store(0)
	}
}

// flagWait is the engine's condition that a word in a rank's pane has a value.
type flagWait struct {
	board   *board
	rank    int
	waker   int // the rank whose next store is sure to follow
	word    *atomic.Uint64
	want    uint64
	orAbove bool
}

// Ready implements engine.Condition. Before sleeping it asks to be woken, and
// only then reads the word, so either it sees the store or the writer sees the request.
func (w *flagWait) Ready(parking bool) bool {
	if parking {
		w.board.panes[w.board.rank].waitsOn.Store(uint32(w.waker) + 1)
		w.board.panes[w.waker].awaited.Store(1)
	}
	got := w.word.Load()
	return got == w.want || w.orAbove && got > w.want
}
