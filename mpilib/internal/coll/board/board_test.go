package board

import (
	"bytes"
	"errors"
	"sync"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

var errGaveUp = errors.New("gave up")

// A testRank is a Caller that sleeps on a channel, so that a missing Wake hangs the test.
type testRank struct {
	*Board
	call    Call
	all     []*testRank
	wake    chan struct{}
	givesUp bool // instead of sleeping
}

func (r *testRank) Await(_ int, w *Wait) {
	for !w.Ready(true) {
		if r.givesUp {
			r.call.Err = errGaveUp
			return
		}
		<-r.wake
	}
}

func (r *testRank) Wake(rank int) {
	select {
	case r.all[rank].wake <- struct{}{}:
	default:
	}
}

func (r *testRank) Refuse(int, datatype.Type) { r.call.Err = errGaveUp }

// Combine does not commute or associate, so a result shows the order of its operands.
func (r *testRank) Combine(dst, a, b []byte) {
	for i := range dst {
		dst[i] = 3*a[i] + b[i]
	}
}

func (r *testRank) Alloc(n int) []byte { return make([]byte, n) }

func newMemory(size int) []byte { return datatype.BytesOf(make([]uint64, Size(size)/8)) }

func newRanks(size int) []*testRank { return ranksOn(newMemory(size), size, nil) }

func ranksOn(memory []byte, size int, parents []uint16) []*testRank {
	all := make([]*testRank, size)
	for rank := range all {
		r := &testRank{call: Call{Digest: 1 << 40, Elem: 1, Crowded: true}, all: all, wake: make(chan struct{}, 1)}
		r.Board = New(memory, rank, size, parents, &r.call, r)
		all[rank] = r
	}
	return all
}

func runRanks(all []*testRank, f func(r *testRank)) {
	var ranks sync.WaitGroup
	for _, r := range all {
		ranks.Go(func() { f(r) })
	}
	ranks.Wait()
}

// input returns n bytes that depend on the rank and on their place.
func input(rank, n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(i%251 + 7*rank)
	}
	return b
}

// inputsOf returns the inputs of the first ranks.
func inputsOf(ranks, n int) [][]byte {
	all := make([][]byte, ranks)
	for rank := range all {
		all[rank] = input(rank, n)
	}
	return all
}

// fold combines operands from left to right.
func fold(operands [][]byte) []byte {
	sum := bytes.Clone(operands[0])
	for _, operand := range operands[1:] {
		new(testRank).Combine(sum, sum, operand)
	}
	return sum
}

// totalByRows is the model of a reduction.
func totalByRows(operands [][]byte) []byte {
	var rows [][]byte
	for len(operands) >= 32 {
		rows = append(rows, fold(operands[:16]))
		operands = operands[16:]
	}
	return fold(append(rows, fold(operands)))
}

// The lengths fit a slot, need the ring, and need several posts. 40 ranks have shares of under 2 KiB.
func TestCollectivesGiveTheSerialResult(t *testing.T) {
	for _, job := range []struct{ size, n int }{{2, 0}, {2, 70_000}, {3, 5}, {3, 1000}, {5, 20_000}, {40, 3}, {40, 1700}} {
		size, n := job.size, job.n
		root := size - 1
		var inputs []byte
		for rank := range size {
			inputs = append(inputs, input(rank, n)...)
		}
		sum := totalByRows(inputsOf(size, size*n))
		runRanks(newRanks(size), func(r *testRank) {
			own, long := input(r.rank, n), input(r.rank, size*n)
			one, all := make([]byte, n), make([]byte, size*n)
			expect := func(what string, got, want []byte) {
				if !bytes.Equal(got, want) {
					t.Errorf("%s of %d bytes is wrong on rank %d of %d", what, n, r.rank, size)
				}
				clear(got)
			}
			r.Barrier()
			copy(one, own)
			r.Bcast(one, root)
			expect("Bcast", one, input(root, n))
			r.Gather(all, own, root)
			if r.rank == root {
				expect("Gather", all, inputs)
			}
			r.Scatter(one, inputs, root)
			expect("Scatter", one, own)
			copy(all[r.rank*n:], own)
			r.Allgather(all, blocks.Partition{Unit: n})
			expect("Allgather", all, inputs)
			r.Alltoall(all, inputs)
			expect("Alltoall", all, bytes.Repeat(own, size))
			r.Allreduce(one, own)
			expect("Allreduce", one, sum[:n])
			copy(one, own)
			r.Reduce(one, one, root)
			if r.rank == root {
				expect("Reduce", one, sum[:n])
			}
			r.ReduceScatter(one, long, blocks.Partition{Unit: n})
			expect("ReduceScatter", one, blocks.At(sum, r.rank, n))
			if IsShort(size, own) {
				r.Scan(one, own, false)
				expect("Scan", one, fold(inputsOf(r.rank+1, n)))
			}
		})
	}
}

func TestWriterNeverOverwritesAnUnreadPost(t *testing.T) {
	for _, n := range []int{8, streamPiece} { // the slots run out first, and then the ring
		ranks := newRanks(2)
		writer, reader := ranks[0], ranks[1]
		writer.givesUp = true
		posted := -1
		for writer.call.Err == nil && posted <= postSlots {
			posted++
			writer.Bcast(input(posted, n), 0)
		}
		if want := min(postSlots-1, ringSize/n); posted != want {
			t.Fatalf("the writer made %d posts of %d bytes before it waited, want %d", posted, n, want)
		}
		got := make([]byte, n)
		for i := range posted {
			reader.Bcast(got, 0)
			if !bytes.Equal(got, input(i, n)) {
				t.Errorf("post %d of %d bytes was overwritten", i, n)
			}
		}
	}
}

func TestPostIsNotTakenAfterADifferentCallOrAFailure(t *testing.T) {
	for name, spoil := range map[string]func(*Call){
		"another digest": func(c *Call) { c.Digest <<= 1 },
		"a failure":      func(c *Call) { c.Err = errGaveUp },
	} {
		ranks := newRanks(2)
		spoil(&ranks[0].call)
		ranks[0].Bcast([]byte{42}, 0)
		reader, got := ranks[1], []byte{0}
		reader.givesUp = true
		reader.Bcast(got, 0)
		if reader.call.Err == nil || got[0] == 42 {
			t.Errorf("after %s the reader got %d and the error %v", name, got[0], reader.call.Err)
		}
	}
}

func TestMemoryServesAgainOnceAllHaveLeft(t *testing.T) {
	memory := newMemory(2)
	for range 2 {
		runRanks(ranksOn(memory, 2, nil), func(r *testRank) {
			for range 2 * postSlots {
				r.Barrier()
			}
		})
		for range 2 {
			if Reclaim(memory, 2) {
				t.Fatal("the memory was reclaimed before all had left")
			}
			Leave(memory)
		}
		if !Reclaim(memory, 2) {
			t.Fatal("the memory was not reclaimed")
		}
		if bytes.Count(memory, []byte{0}) != len(memory) { // barriers leave the rings alone
			t.Fatal("the old board has left a flag or a count behind")
		}
	}
}
