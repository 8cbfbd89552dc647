// Package board runs collectives among the ranks of one node, through shared memory.
//
// Each rank calls [New] on the same zeroed memory, of [Size] bytes. All then make the
// same calls in the same order, one at a time. A call is a series of phases. In each, any
// rank may post data in its own section of the memory, and any may read the others'
// posts. All ranks know a phase's width, so all know where its posts lie. After a
// failure the board cannot be used again. It needs no closing, but [Leave] and [Reclaim]
// let its memory serve another.
//
// A few ranks all read each other's posts. Many that have a CPU each form a tree that
// follows the machine ([Parents]). The results are the same (order.go).
//
// The package does not map memory, send messages or sleep, and does not decide
// whether a board is the best way to run a call.
package board

import (
	"sync/atomic"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/cache"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

const (
	lineSize   = 128 // the most memory that one store can evict from other processors' caches
	postSlots  = 64  // how many phases a rank may run ahead of the slowest
	quickPolls = 40  // about a microsecond
	ringSize   = 256 << 10
	// maxPost leaves room in the ring for two open phases and the gap at its end.
	maxPost = ringSize / 4
)

// MaxRanks is the most ranks that a board can have.
const MaxRanks = maxPost / minShare

// Call is what the board must know of the collective that is running.
type Call struct {
	Digest  uint64 // equal on ranks that have made the same calls
	Elem    int    // bytes in an element of a reduction
	Err     error  // the first failure, after which the board neither posts nor reads
	Crowded bool   // this rank shares its processor, so polling would delay the others

	// In a call that only moves data, Held is the type of all that this rank has to pass on, which its posts
	// and messages carry, and Wanted is the type that it must receive. Zero is plain bytes.
	Held, Wanted datatype.Type
}

// A Caller does for the board what needs the rest of the library. Ranks are the board's.
type Caller interface {
	// Await returns once w, which depends on rank, is ready. If it cannot, it sets [Call.Err].
	Await(rank int, w *Wait)
	// Wake makes a rank that sleeps in Await test its Wait again.
	Wake(rank int)
	// Refuse sets [Call.Err], because a rank has posted data of a type that is not wanted.
	Refuse(rank int, posted datatype.Type)
	// Combine sets dst to a op b. It may be either of them.
	Combine(dst, a, b []byte)
	// Alloc returns n bytes, aligned for any type, that last until the collective ends.
	Alloc(n int) []byte
}

// A section is the part of a board that one rank writes.
type section struct {
	finished atomic.Uint64 // the last phase whose posts this rank has stopped reading
	_        [lineSize - 8]byte
	awaited  atomic.Uint32 // set by a rank that goes to sleep waiting on this one
	waitsOn  atomic.Uint32 // 1 + the rank that this one sleeps waiting on
	left     atomic.Uint32 // in the first section, how many ranks have called Leave
	_        [lineSize - 12]byte
	slots    [postSlots]slot
	ring     [ringSize]byte
}

// A slot announces a post, and holds it if it is short.
type slot struct {
	flag   atomic.Uint64
	held   datatype.Type
	inline [lineSize - 16]byte
}

// A Board is one rank's view of the shared memory.
//
// In its collectives, a buffer that only the root uses may be nil elsewhere.
// A reduction's dst may be its src, and operands are combined in rank order.
type Board struct {
	call       *Call
	caller     Caller
	rank, size int
	sections   []section
	share      int   // the most that one post can hold for each rank
	tree       *tree // nil on a flat board

	phases   uint64            // how many have begun
	head     uint64            // bytes of the ring ever used, gaps included
	heads    [postSlots]uint64 // head after each recent phase
	released uint64            // a phase up to which nobody reads this rank's posts any more
	freed    uint64            // head after that phase
	offTree  uint64            // the last phase in which this rank posted for others than its neighbours in the tree
	waiting  Wait
	writer   cache.Writer
	spare    []byte
	work     []byte
}

// A phase is one round of posts.
type phase struct {
	number  uint64
	end     uint64 // the board's head after it
	width   int
	readers readers
}

// readers says who reads the posts of a phase.
type readers uint8

const (
	anyRanks readers = iota
	allRanks         // every rank reads every post
	treeNeighbours
)

// narrow returns p as it is for one post, whose writer and readers know it to be only that wide.
func (p phase) narrow(width int) phase {
	p.width = width
	return p
}

// Size returns the bytes of memory that a board takes.
func Size(ranks int) int { return ranks * int(unsafe.Sizeof(section{})) }

// New returns the given rank's view of a board. All ranks pass the same result of
// [Parents]. The caller keeps call up to date.
func New(memory []byte, rank, size int, parents []uint16, call *Call, caller Caller) *Board {
	b := &Board{call: call, caller: caller, rank: rank, size: size, sections: sectionsOf(memory, size), share: shareOf(size)}
	if parents != nil {
		b.tree = newTree(parents, rank)
	}
	return b
}

func shareOf(size int) int { return maxPost / size &^ (minShare - 1) }

// more reports whether a loop over n bytes goes on at offset at. It runs once
// even when n is 0.
func (b *Board) more(at, n int) bool { return (at == 0 || at < n) && b.call.Err == nil }

// next begins a phase in which each post is at most width bytes.
func (b *Board) next(width int) phase {
	b.phases++
	if width > len(slot{}.inline) {
		room := uint64(blocks.RoundUp(width, lineSize))
		if left := ringSize - b.head%ringSize; left < room {
			b.head += left
		}
		b.head += room
	}
	b.heads[b.phases%postSlots] = b.head
	return phase{number: b.phases, end: b.head, width: width}
}

// nextCommon is next for a phase in which every rank reads every post.
func (b *Board) nextCommon(width int) phase {
	p := b.next(width)
	p.readers = allRanks
	return p
}

func (b *Board) area(p phase, rank int) []byte {
	if p.width <= len(slot{}.inline) {
		return b.sections[rank].slots[p.number%postSlots].inline[:p.width]
	}
	start := (p.end - uint64(blocks.RoundUp(p.width, lineSize))) % ringSize
	return b.sections[rank].ring[start:][:p.width]
}

// flag returns the value that announces a post. Only ranks that have made the
// same calls agree on it.
func (b *Board) flag(p phase) uint64 { return b.call.Digest + p.number }

// reserve waits until nobody reads what this rank's post will overwrite, and
// returns its memory.
func (b *Board) reserve(p phase) []byte {
	if p.number-b.released >= postSlots || p.end-b.freed > ringSize {
		b.awaitReaders(p)
	}
	if b.call.Err != nil {
		return b.spareArea(p.width) // the real memory may still have readers
	}
	return b.area(p, b.rank)
}

func (b *Board) awaitReaders(p phase) {
	// Start from the oldest phase that heads still holds. The phase after p may have begun too.
	needed := max(p.number+2, postSlots) - postSlots
	for needed < b.released || p.end-b.headAfter(needed) > ringSize {
		needed++
	}
	slowest := p.number - 1
	if b.tree != nil && b.offTree <= b.released {
		for _, rank := range b.tree.neighbours {
			slowest = min(slowest, b.awaitFinished(rank, needed))
		}
	} else {
		for rank := range b.sections {
			if rank != b.rank {
				slowest = min(slowest, b.awaitFinished(rank, needed))
			}
		}
	}
	b.released, b.freed = slowest, b.headAfter(slowest)
}

// awaitFinished returns the last phase that a rank has finished, once that is at least needed.
func (b *Board) awaitFinished(rank int, needed uint64) uint64 {
	finished := &b.sections[rank].finished
	if finished.Load() < needed {
		b.await(Wait{board: b, rank: rank, waker: rank, word: finished, want: needed, orAbove: true})
	}
	return finished.Load()
}

// releaseBefore is for a rank that has learnt that every rank has begun p, and so has
// finished all earlier phases. It saves asking each of them.
func (b *Board) releaseBefore(p phase) {
	b.released = max(b.released, p.number-1)
	b.freed = b.headAfter(b.released)
}

func (b *Board) headAfter(number uint64) uint64 { return b.heads[number%postSlots] }

// publish shows the others what this rank has written since reserve.
func (b *Board) publish(p phase) {
	if b.call.Err == nil {
		s := &b.sections[b.rank].slots[p.number%postSlots]
		s.held = b.call.Held
		s.flag.Store(b.flag(p))
		b.wakeWaiters()
		if p.readers != treeNeighbours {
			b.offTree = p.number
		}
		// Prefetch a later slot for writing, since other processors still have it in their caches.
		cache.WillWrite(unsafe.Pointer(&b.sections[b.rank].slots[(p.number+2)%postSlots]))
	}
}

// post publishes a copy of data, and returns the copy.
func (b *Board) post(p phase, data []byte) []byte {
	area := b.reserve(p)
	b.writer.Copy(area, data)
	b.publish(p)
	return area
}

// expectPost prefetches the start of a next post of that width, which then overlaps with the program's own work.
func (b *Board) expectPost(width int) {
	const inFlight = 2 << 10 // about what a core can ask for without waiting
	n := uint64(min(width, inFlight))
	if start := b.head % ringSize; start+n <= ringSize && b.head+n-b.freed <= ringSize && width < cache.StringMoveFrom {
		cache.WillWriteAll(b.sections[b.rank].ring[start:][:n])
	}
}

// read waits for a rank's post, and returns it.
func (b *Board) read(p phase, rank int) []byte {
	s := &b.sections[rank].slots[p.number%postSlots]
	if rank != b.rank && s.flag.Load() != b.flag(p) {
		// Rank 0 moves on from a common phase only once all have posted, so it can
		// do all the waking. Then nobody sleeps twice, or needs a link to everyone.
		waker := rank
		if p.readers == allRanks && b.rank != 0 {
			waker = 0
		}
		b.await(Wait{board: b, rank: rank, waker: waker, word: &s.flag, want: b.flag(p)})
	}
	if b.call.Err == nil && s.held.Code != 0 && p.width > 0 {
		b.take(rank, s.held)
	}
	if b.call.Err != nil {
		return b.spareArea(p.width) // the real memory may still have a writer
	}
	return b.area(p, rank)
}

// take checks the type of a rank's post.
func (b *Board) take(rank int, posted datatype.Type) {
	if !posted.Matches(b.call.Wanted) {
		b.caller.Refuse(rank, posted)
	}
	b.call.Held = b.call.Held.With(posted)
}

// finish lets the others reuse their posts of p and of earlier phases.
func (b *Board) finish(p phase) {
	b.sections[b.rank].finished.Store(p.number)
	b.wakeWaiters()
}

// spareArea returns private memory to use in place of a post, after a failure.
func (b *Board) spareArea(n int) []byte {
	if len(b.spare) < n {
		b.spare = make([]byte, blocks.RoundUp(n, lineSize))
	}
	return b.spare[:n]
}

// workArea returns private memory for partial totals, which lasts until the next call of it.
func (b *Board) workArea(n int) []byte {
	if len(b.work) < n {
		b.work = cache.Alloc(n)
	}
	return b.work[:n]
}

func (b *Board) wakeWaiters() {
	if b.sections[b.rank].awaited.Load() != 0 {
		b.wakeSleepers()
	}
}

func (b *Board) wakeSleepers() {
	b.sections[b.rank].awaited.Store(0)
	for i := range b.sections {
		if b.sections[i].waitsOn.Load() == uint32(b.rank)+1 {
			b.caller.Wake(i)
		}
	}
}

func (b *Board) await(w Wait) {
	// Poll first: a rank that is running often posts in less time than a call of Await takes.
	for i := 0; i < quickPolls && !b.call.Crowded; i++ {
		if w.Ready(false) {
			return
		}
		cache.Pause()
	}
	b.waiting = w
	b.caller.Await(w.rank, &b.waiting)
	if waitsOn := &b.sections[b.rank].waitsOn; waitsOn.Load() != 0 {
		waitsOn.Store(0)
	}
}

// A Wait is the condition that a word in a rank's section has a value.
type Wait struct {
	board   *Board
	rank    int
	waker   int // the rank that will wake this one
	word    *atomic.Uint64
	want    uint64
	orAbove bool
}

// Ready reports whether the condition holds. With parking set it first asks to be woken,
// and only then reads the word, so either it sees the store or the writer sees the request.
func (w *Wait) Ready(parking bool) bool {
	if parking {
		w.board.sections[w.board.rank].waitsOn.Store(uint32(w.waker) + 1)
		w.board.sections[w.waker].awaited.Store(1)
	}
	got := w.word.Load()
	return got == w.want || w.orAbove && got > w.want
}
