// These tests run one rank at a time, which leaves the race detector nothing to find.

//go:build !race

package board

import (
	"bytes"
	"iter"
	"math"
	"sync/atomic"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// A counter runs ranks one at a time, and counts the cache lines that each reads after another has
// written them. It keeps the board's flags to itself, so a rank can read one only through Await.
type counter struct {
	places  []Place
	ranks   []*countedRank
	values  map[*atomic.Uint64]uint64
	changed bool

	flags, mostFlags int // in all, and on one rank
	lines, crossing  int // flags and the whole of their posts; those of them from another socket
	shortest         int // operand
}

type countedRank struct {
	*Board
	*counter
	call   Call
	yield  func(struct{}) bool
	hidden uint64                    // phases when it last paused
	shown  []*atomic.Uint64          // since then
	cached map[*atomic.Uint64]uint64 // what it has read
	reads  int
}

// count runs f on each rank of a new board.
func count(t *testing.T, places []Place, parents []uint16, f func(*Board)) *counter {
	t.Helper()
	c := &counter{places: places, values: map[*atomic.Uint64]uint64{}, shortest: math.MaxInt}
	memory := newMemory(len(places))
	var resumes []func() (struct{}, bool)
	for rank := range places {
		r := &countedRank{counter: c, call: Call{Digest: 1 << 40, Elem: 8, Crowded: true}, cached: map[*atomic.Uint64]uint64{}}
		r.Board = New(memory, rank, len(places), parents, &r.call, r)
		c.ranks = append(c.ranks, r)
		resume, stop := iter.Pull(func(yield func(struct{}) bool) {
			r.yield = yield
			f(r.Board)
			r.hideFlags()
		})
		defer stop()
		resumes = append(resumes, resume)
	}
	for running := true; running; {
		running, c.changed = false, false
		for _, resume := range resumes {
			_, paused := resume()
			running = running || paused
		}
		if running && !c.changed {
			t.Fatal("the ranks wait for each other")
		}
	}
	return c
}

func (r *countedRank) hideFlags() {
	own := &r.sections[r.rank]
	words := append(r.shown, &own.finished)
	for number := max(r.hidden, 1) - 1; number <= r.phases; number++ {
		words = append(words, &own.slots[number%postSlots].flag)
	}
	for _, word := range words {
		if value := word.Swap(0); value != 0 && value != r.values[word] {
			r.values[word] = value
			r.changed = true
		}
	}
	r.hidden, r.shown = r.phases, words[:0]
}

func (r *countedRank) Await(rank int, w *Wait) {
	for r.values[w.word] < w.want {
		r.hideFlags()
		if !r.yield(struct{}{}) {
			r.call.Err = errGaveUp
			return
		}
	}
	value := r.values[w.word]
	w.word.Store(value)
	r.shown = append(r.shown, w.word)
	if r.cached[w.word] == value {
		return
	}
	r.cached[w.word] = value
	r.flags++
	r.reads++
	r.mostFlags = max(r.mostFlags, r.reads)
	lines := 1
	if !w.orAbove {
		lines += r.linesPosted(rank, w.want-r.call.Digest)
	}
	r.lines += lines
	if r.places[rank].objects[0] != r.places[r.rank].objects[0] {
		r.crossing += lines
	}
}

// linesPosted counts the lines of its ring that a rank has written in a short phase, before the ring wraps.
func (r *countedRank) linesPosted(rank int, number uint64) int {
	start, end := r.headAfter(number-1), r.headAfter(number)
	if end > ringSize || end-start > treeUpTo {
		return 0
	}
	lines := 0
	for at := start; at < end; at += lineSize {
		if r.sections[rank].ring[at] != 0 {
			lines++
		}
	}
	return lines
}

// Combine keeps the first operand, so that no post holds a zero.
func (r *countedRank) Combine(dst, a, _ []byte) {
	r.shortest = min(r.shortest, len(dst))
	copy(dst, a)
}

func (r *countedRank) Wake(int)                  {}
func (r *countedRank) Refuse(int, datatype.Type) { r.call.Err = errGaveUp }
func (r *countedRank) Alloc(n int) []byte        { return make([]byte, n) }

func TestWithoutATreeEveryRankReadsEveryFlag(t *testing.T) {
	for _, size := range []int{64, 256} {
		c := count(t, placesOf(size, "by core"), nil, (*Board).Barrier)
		if c.lines != size*(size-1) || c.crossing != size*size/2 {
			t.Errorf("%d ranks: counted %d lines, of which %d cross a socket", size, c.lines, c.crossing)
		}
	}
}

func TestLineTransfersGrowLinearlyWithRanks(t *testing.T) {
	for name, call := range map[string]func(b *Board, v []byte){
		"Barrier":          func(b *Board, _ []byte) { b.Barrier() },
		"Allreduce":        func(b *Board, v []byte) { b.Allreduce(v, v) },
		"Reduce and Bcast": func(b *Board, v []byte) { b.Reduce(v, v, 0); b.Bcast(v, 0) }, // as among several nodes
	} {
		for _, binding := range []string{"by core", "by socket"} {
			for _, size := range []int{64, 256} {
				lines, crossing := linesPerCall(t, size, binding, func(b *Board) { call(b, bytes.Repeat([]byte{1}, 8)) })
				t.Logf("%s, %d ranks %s: %d lines, of which %d cross a socket", name, size, binding, lines, crossing)
				if lines < 2*(size-1) || lines > size*9/4 || crossing < 2 || crossing > 2+size/32 {
					t.Error("want about two lines for each rank, and only one socket's operands and two flags to cross")
				}
			}
		}
	}
}

// linesPerCall counts call over enough rounds that each rank comes to reuse its slots, but not its ring.
func linesPerCall(t *testing.T, size int, binding string, call func(b *Board)) (lines, crossing int) {
	t.Helper()
	const rounds = postSlots/2 + 1
	places := placesOf(size, binding)
	c := count(t, places, Parents(places), func(b *Board) {
		for range rounds {
			call(b)
		}
	})
	return c.lines / rounds, c.crossing / rounds
}

// A child reads only its part of its parent's post, but the counter charges it for all of that.
func TestLineTransfersOfAScanGrowLinearlyWithRanks(t *testing.T) {
	for _, binding := range []string{"by core", "by socket"} {
		for _, size := range []int{64, 256} {
			lines, crossing := linesPerCall(t, size, binding, func(b *Board) {
				v := bytes.Repeat([]byte{1}, 8)
				b.Scan(v, v, false)
			})
			t.Logf("%d ranks %s: %d lines, of which %d cross a socket", size, binding, lines, crossing)
			if lines < 2*(size-1) || lines > 4*size || crossing > 2+size/8 {
				t.Error("want under four lines for each rank, and the operands and results to cross once")
			}
		}
	}
}

func TestLineTransfersOfAnAllgatherAreThoseOfItsData(t *testing.T) {
	for _, binding := range []string{"by core", "by socket"} {
		for _, size := range []int{64, 256} {
			lines, crossing := linesPerCall(t, size, binding, func(b *Board) {
				b.Allgather(bytes.Repeat([]byte{1}, 8*size), blocks.Partition{Unit: 8})
			})
			t.Logf("%d ranks %s: %d lines, of which %d cross a socket", size, binding, lines, crossing)
			filled := 8 * size / lineSize
			if data := (size - 1) * filled; lines < data || lines > data+size*9/4 || crossing > 2+2*filled {
				t.Error("want each rank to read the lines that the result fills and about two more, and those to cross once")
			}
		}
	}
}

func TestLongReductionsKeepLargeSlices(t *testing.T) {
	const size, pieces = 256, 5 // more than a ring holds
	places := placesOf(size, "by core")
	src, dst := make([]byte, pieces*maxPost), make([]byte, pieces*maxPost)
	c := count(t, places, Parents(places), func(b *Board) { b.Allreduce(dst, src) })
	t.Logf("slices of %d bytes; for each piece %d flags, and at most %d on one rank", c.shortest, c.flags/pieces, c.mostFlags/pieces)
	if c.shortest != 4<<10 || c.flags > 32*size*pieces || c.mostFlags > 48*pieces {
		t.Error("want slices of 4 KiB, and 32 flags for a rank or 48 for one that ends a column")
	}
}
