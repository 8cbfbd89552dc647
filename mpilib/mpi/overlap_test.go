package mpi_test

import (
	"os"
	"slices"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func countUp(n int) []int {
	s := make([]int, n)
	for i := range s {
		s[i] = i
	}
	return s
}

func TestOverlappingLayoutsAreRefused(t *testing.T) {
	const n = 1 << 17 // more than one stage
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx, v, me := t.Context(), countUp(2*n), c.Rank()
		even, odd, front := mpi.Strided(v, n, 1, 2), mpi.Strided(v[1:], n, 1, 2), mpi.Slice(v[:n])
		apart := mpi.Slice(make([]int, n))
		plan := func(add func(p *mpi.Plan)) error {
			p := c.NewPlan()
			add(p)
			return p.Run(ctx)
		}
		g, err := mpi.NewGraph(ctx, c, []int{1 - me}, []int{1 - me})
		mustWork(t, err)
		for name, err := range map[string]error{
			"AllreduceBuffer":      mpi.AllreduceBuffer(ctx, c, even, front, mpi.Sum[int]),
			"ReduceBuffer":         mpi.ReduceBuffer(ctx, c, front, odd, mpi.Sum[int], me),
			"GatherBuffers":        mpi.GatherBuffers(ctx, c, []mpi.Buffer{even, even}, apart, me),
			"ScatterBuffers":       mpi.ScatterBuffers(ctx, c, front, []mpi.Buffer{even, odd}, me),
			"AllgatherBuffers":     mpi.AllgatherBuffers(ctx, c, []mpi.Buffer{even, odd}, onRank(c, 0, odd, even)),
			"AlltoallBuffers":      mpi.AlltoallBuffers(ctx, c, []mpi.Buffer{even, odd}, []mpi.Buffer{odd, even}),
			"NewNeighborPlan":      mpi.NewNeighborPlan(g, []mpi.Buffer{even}, []mpi.Buffer{front}).Run(ctx),
			"Plan.Recv":            plan(func(p *mpi.Plan) { p.Send(front, 1-me, 0); p.Recv(odd, 1-me, 0) }),
			"Plan.Recv, then Recv": plan(func(p *mpi.Plan) { p.Recv(even, 1-me, 0); p.Recv(even, 1-me, 1) }),
			"Plan.RecvParts":       plan(func(p *mpi.Plan) { p.SendParts(front, 1, 1-me, 0); p.RecvParts(front, 1, 1-me, 0) }),
		} {
			t.Run(name, func(t *testing.T) { refused(t, err, mpi.ErrInvalid, "overlap") })
		}
		if !slices.Equal(v, countUp(2*n)) {
			t.Error("a refused call changed its buffer")
		}
	}, expectMistakes)
}

func TestInterleavedAndIdenticalLayoutsWork(t *testing.T) {
	const n = 1 << 17
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx, v := t.Context(), countUp(2*n)
		even, odd := mpi.Strided(v, n, 1, 2), mpi.Strided(v[1:], n, 1, 2)
		mustWork(t, mpi.AllreduceBuffer(ctx, c, odd, even, mpi.Sum[int]))
		mustWork(t, mpi.AllreduceBuffer(ctx, c, odd, mpi.Subarray(v, []int{n, 2}, []int{0, 1}, []int{n, 1}), mpi.Sum[int]))
		for i := range n {
			if v[2*i] != 2*i || v[2*i+1] != 8*i {
				t.Fatalf("elements %d and %d are %v", 2*i, 2*i+1, v[2*i:][:2])
			}
		}
		v[c.Rank()] = -1 - c.Rank()
		mustWork(t, mpi.AllgatherBuffers(ctx, c, []mpi.Buffer{even, odd}, onRank(c, 0, even, odd)))
		if v[0] != -1 || v[1] != -2 {
			t.Errorf("AllgatherBuffers in place gave %v", v[:2])
		}
	})
}

func TestABufferThatRepeatsElementsIsOnlyRead(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx, me, two := t.Context(), c.Rank(), mpi.Slice([]int{1, 2})
		twice := mpi.Indexed([]int{7}, []int{0, 0}, nil)
		mustWork(t, mpi.SendBuffer(ctx, c, twice, me, 0))
		m, err := c.Claim(ctx, me, 0)
		mustWork(t, err)
		f, err := mpi.OpenFile(ctx, c, "/dev/zero", os.O_RDONLY, 0)
		mustWork(t, err)
		w, err := mpi.NewWindow(ctx, c, make([]int, 2))
		mustWork(t, err)
		w.Get(twice, 0, mpi.At(0))
		p, parts := c.NewPlan(), c.NewPlan()
		p.Recv(twice, me, 1)
		parts.RecvParts(twice, 1, me, 1)
		for name, err := range map[string]error{
			"RecvBuffer":       errorOf(mpi.RecvBuffer(ctx, c, twice, me, 1)),
			"IrecvBuffer":      errorOf(mpi.IrecvBuffer(c, twice, me, 1).Wait(ctx)),
			"Message.Recv":     errorOf(m.Recv(ctx, twice)),
			"Message.Irecv":    errorOf(m.Irecv(twice).Wait(ctx)),
			"Plan.Recv":        p.Run(ctx),
			"Plan.RecvParts":   parts.Run(ctx),
			"BcastBuffer":      mpi.BcastBuffer(ctx, c, twice, 1-me),
			"AllreduceBuffer":  mpi.AllreduceBuffer(ctx, c, twice, two, mpi.Sum[int]),
			"ScatterBuffers":   mpi.ScatterBuffers(ctx, c, twice, []mpi.Buffer{two, two}, 0),
			"AllgatherBuffers": mpi.AllgatherBuffers(ctx, c, []mpi.Buffer{twice, {}}, two),
			"Window.Get":       w.Close(ctx),
			"File.Read":        f.Read(ctx, twice, 0, mpi.At(0)),
			"File.ReadAll":     f.ReadAll(ctx, twice, 0, mpi.At(0)),
		} {
			t.Run(name, func(t *testing.T) { refused(t, err, mpi.ErrInvalid, "the blocks of Indexed overlap") })
		}
		mustWork(t, f.Close(ctx))
		got := make([]int, 2)
		if _, err := m.Recv(ctx, mpi.Slice(got)); err != nil || got[0] != 7 || got[1] != 7 {
			t.Errorf("it was sent as %v, %v", got, err)
		}
	}, expectMistakes)
}

func TestABufferMayLieInItsWindow(t *testing.T) {
	const n = 1 << 14 // many messages' worth
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		ctx, v := t.Context(), make([]int, 2*n)
		w, err := mpi.NewWindow(ctx, c, v)
		mustWork(t, err)
		evens := mpi.Box([]int{n, 2}, []int{0, 0}, []int{n, 1})
		for name, test := range map[string]struct {
			access func()
			want   func(i int) (index, value int)
		}{
			"Put":        {func() { w.Put(mpi.Slice(v[:n]), 0, evens) }, func(i int) (int, int) { return 2 * i, i }},
			"Get":        {func() { w.Get(mpi.Slice(v[1:][:n]), 0, mpi.At(0)) }, func(i int) (int, int) { return i + 1, i }},
			"Accumulate": {func() { w.Accumulate(mpi.Slice(v[:n]), 0, mpi.At(1), mpi.Sum) }, func(i int) (int, int) { return i + 1, 2*i + 1 }},
			"GetAccumulate": {func() {
				operands := append(countUp(n), make([]int, n/2)...)
				w.GetAccumulate(mpi.Slice(operands[n/2:]), mpi.Slice(operands[:n]), 0, mpi.At(n), mpi.Sum)
			}, func(i int) (int, int) { return n + i, n + 2*i }},
		} {
			copy(v, countUp(2*n))
			test.access()
			mustWork(t, w.Flush(ctx))
			for i := range n {
				if index, value := test.want(i); v[index] != value {
					t.Fatalf("after %s element %d is %d, want %d", name, index, v[index], value)
				}
			}
		}
		w.Get(mpi.Slice(v[:n]), 0, evens)
		refused(t, w.Close(ctx), mpi.ErrInvalid, "dst overlaps the region")
	}, expectMistakes)
}
