package main

import (
	"fmt"
	"runtime/debug"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/test/model/colltest"
)

// short sends more messages at once than any queue of a provider holds.
func short(c *mpi.Comm) {
	const messages = 1500
	length := func(i int) int { return i * i % 97 }
	to, from := opposite(c)
	var sends []mpi.Request
	for i := range messages {
		sends = append(sends, mpi.Isend(c, series(i, length(i)), to, 0))
	}
	for i := range messages {
		got, _, err := mpi.AppendRecv[int64](ctx, c, nil, from, 0)
		check(err)
		if len(got) != length(i) {
			panic(fmt.Sprintf("message %d has %d elements, want %d", i, len(got), length(i)))
		}
		expectSeries("a short message", got, i)
	}
	check(mpi.WaitAll(ctx, sends...))
}

// long tries the lengths around each power of two, where protocols change.
func long(c *mpi.Comm) {
	to, from := opposite(c)
	for power := 256; power <= 1<<18; power *= 2 {
		for _, n := range []int{power - 8, power, power + 1} {
			got := make([]int64, n)
			must(mpi.SendRecv(ctx, c, series(n+c.Rank(), n), to, 0, got, from, 0))
			expectSeries("a long message", got, n+from)
		}
	}
}

// strided scatters a contiguous message, and gathers it on its way back.
func strided(c *mpi.Comm) {
	to, from := opposite(c)
	for _, n := range []int{10, 200_000} {
		spread, back := make([]int64, 3*n), make([]int64, n)
		everyThird := mpi.Strided(spread, n, 1, 3)
		check(mpi.WaitAll(ctx, mpi.Isend(c, series(c.Rank(), n), to, 0), mpi.IrecvBuffer(c, everyThird, from, 0)))
		for i := range n {
			if got := [3]int64(spread[3*i:]); got != [3]int64{element(from, i)} {
				panic(fmt.Sprintf("block %d of a strided receive is %#x", i, got))
			}
		}
		check(mpi.WaitAll(ctx, mpi.IsendBuffer(c, everyThird, from, 0), mpi.Irecv(c, back, to, 0)))
		expectSeries("a strided send", back, c.Rank())
	}
}

func collectives(c *mpi.Comm) {
	check(colltest.Sweep(ctx, c, 1, 1, 1<<20))
}

func windows(c *mpi.Comm) {
	to, from := opposite(c)
	w := must(mpi.NewWindow(ctx, c, make([]int64, 300_000)))
	for _, n := range []int{1, 1000, len(w.Local())} {
		w.Put(mpi.Slice(series(n+c.Rank(), n)), to, mpi.At(0))
		check(w.Fence(ctx))
		expectSeries("a window after Put", w.Local()[:n], n+from)
		got := make([]int64, n)
		w.Get(mpi.Slice(got), to, mpi.At(0))
		check(w.Fence(ctx))
		expectSeries("the result of Get", got, n+c.Rank())
	}
	check(w.Close(ctx))
}

// heap gives its buffers' pages back to the kernel after each exchange. A registration
// that outlived them would still match by address, and reach the old pages.
func heap(c *mpi.Comm) {
	const n, wanted = 1 << 18, 3
	to, from := opposite(c)
	seen, reused := map[string]bool{}, 0
	for round := 0; must(mpi.AllreduceValue(ctx, c, reused, mpi.Min)) < wanted; round++ {
		if round == 100 {
			panic("no buffer is allocated at an earlier one's address: they are never freed")
		}
		both := make([]int64, 2*n)
		fill(both[:n], round+c.Rank())
		must(mpi.SendRecv(ctx, c, both[:n], to, 0, both[n:], from, 0))
		expectSeries("a reallocated buffer", both[n:], round+from)
		address := fmt.Sprintf("%p", both)
		if seen[address] {
			reused++
		}
		seen[address] = true
		debug.FreeOSMemory()
	}
}
