package mpi_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// spread is n elements laid out with a stride, among gaps that hold -1.
type spread struct {
	memory []int32
	mpi.Buffer
}

func newSpread(n, stride int, value func(i int) int) spread {
	memory := slices.Repeat([]int32{-1}, n*stride)
	for i := range n {
		memory[i*stride] = int32(value(i))
	}
	return spread{memory, mpi.Strided(memory, n, 1, stride)}
}

func TestCollectivesOverLayouts(t *testing.T) {
	const ranks = 5
	inEachPlacement(t, ranks, func(t *testing.T, c *mpi.Comm) {
		ctx, me := t.Context(), c.Rank()
		stride := 1 + me%3
		holds := func(name string, s spread, value func(int) int) {
			if !slices.Equal(s.memory, newSpread(len(s.memory)/stride, stride, value).memory) {
				t.Errorf("%s of %d elements is wrong", name, len(s.memory)/stride)
			}
		}
		of := func(key int) func(int) int { return func(i int) int { return key*1000 + i } }
		r := rand.New(rand.NewPCG(6, 6))
		for _, n := range []int{0, 1, r.IntN(500), 66000} {
			root, total := r.IntN(ranks), func(i int) int { return 10000 + ranks*i }
			buf := newSpread(n, stride, of(me))
			mustWork(t, mpi.BcastBuffer(ctx, c, buf.Buffer, root))
			holds("BcastBuffer", buf, of(root))

			src := newSpread(n, 2, of(me))
			mustWork(t, mpi.ReduceBuffer(ctx, c, buf.Buffer, src.Buffer, mpi.Sum[int32], root))
			if me == root {
				holds("ReduceBuffer", buf, total)
			}
			buf = newSpread(n, stride, of(me))
			mustWork(t, mpi.AllreduceBuffer(ctx, c, buf.Buffer, buf.Buffer, mpi.Sum[int32]))
			holds("AllreduceBuffer", buf, total)

			n = min(n, 3000)
			// each returns a buffer for each rank, whose length depends on the rank.
			each := func(extra int, key func(rank int) int) (spreads []spread, buffers []mpi.Buffer) {
				for rank := range ranks {
					spreads = append(spreads, newSpread(n+extra+rank, stride, of(key(rank))))
					buffers = append(buffers, spreads[rank].Buffer)
				}
				return spreads, buffers
			}
			blank := func(int) int { return 99 }
			own := newSpread(n+me, stride, of(me))
			gathered, dst := each(0, blank)
			mustWork(t, mpi.GatherBuffers(ctx, c, dst, own.Buffer, root))
			if me == root {
				mustWork(t, mpi.GatherBuffers(ctx, c, dst, dst[root], root))
			} else {
				mustWork(t, mpi.GatherBuffers(ctx, c, nil, own.Buffer, root))
			}
			back := newSpread(n+me, stride, blank)
			mustWork(t, mpi.ScatterBuffers(ctx, c, back.Buffer, dst, root))
			holds("ScatterBuffers", back, of(me))
			everywhere, dst := each(0, blank)
			mustWork(t, mpi.AllgatherBuffers(ctx, c, dst, own.Buffer))
			swapped, dst := each(me, blank)
			_, out := each(me, func(to int) int { return me*10 + to })
			mustWork(t, mpi.AlltoallBuffers(ctx, c, dst, out))
			for rank := range ranks {
				if me == root {
					holds("GatherBuffers", gathered[rank], of(rank))
				}
				holds("AllgatherBuffers", everywhere[rank], of(rank))
				holds("AlltoallBuffers", swapped[rank], of(rank*10+me))
			}
		}
	})
}
