package mpi_test

import (
	"math"
	"runtime"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func TestLayoutMistakesNameTheArgument(t *testing.T) {
	type record struct{ name string }
	s, records, elsewhere := make([]int, 12), make([]record, 2), 0
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		for text, b := range map[string]mpi.Buffer{
			"start has 1":       mpi.Subarray(s, []int{3, 4}, []int{0}, []int{1, 1}),
			"shape[1] is -4":    mpi.Subarray(s, []int{3, -4}, []int{0, 0}, []int{1, 1}),
			"but s has 12":      mpi.Subarray(s, []int{4, 4}, []int{0, 0}, []int{1, 1}),
			"start[0] is -1":    mpi.Subarray(s, []int{3, 4}, []int{-1, 0}, []int{1, 1}),
			"size[1] is 3":      mpi.Subarray(s, []int{3, 4}, []int{0, 2}, []int{1, 3}),
			"an int can count":  mpi.Subarray(s, []int{math.MaxInt, 2}, []int{0, 0}, []int{1, 1}),
			"lengths has 1":     mpi.Indexed(s, []int{0, 1}, []int{1}),
			"starts[1] is -1":   mpi.Indexed(s, []int{0, -1}, nil),
			"lengths[0] is -2":  mpi.Indexed(s, []int{0}, []int{-2}),
			"reach index 12":    mpi.Indexed(s, []int{11}, []int{2}),
			"starts[0] and its": mpi.Indexed(s, []int{math.MaxInt}, []int{2}),
			"field is nil":      mpi.Field[record, int](records, nil),
			"field must return": mpi.Field(records, func(*record) *int { return &elsewhere }),
			"string":            mpi.Field(records, func(r *record) *string { return &r.name }),
		} {
			refused(t, mpi.SendBuffer(t.Context(), c, b, 0, 0), mpi.ErrInvalid, text)
			refused(t, errorOf(mpi.RecvBuffer(t.Context(), c, b, 0, 0)), mpi.ErrInvalid, text)
			refused(t, errorOf(mpi.IsendBuffer(c, b, 0, 0).Wait(t.Context())), mpi.ErrInvalid, text)
		}
	}, expectMistakes)
}

func TestFieldLeavesPointersAlone(t *testing.T) {
	type particle struct {
		name     string
		position [2]float32
	}
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		particles := []particle{{name: "a"}, {name: "b"}}
		send := mpi.Isend(c, [][2]float32{{1, 2}, {3, 4}}, 0, 0)
		mustWork(t, errorOf(mpi.RecvBuffer(t.Context(), c, mpi.Field(particles, func(p *particle) *[2]float32 { return &p.position }), 0, 0)))
		mustWork(t, errorOf(send.Wait(t.Context())))
		if want := [2]particle{{"a", [2]float32{1, 2}}, {"b", [2]float32{3, 4}}}; [2]particle(particles) != want {
			t.Errorf("got %v, want %v", particles, want)
		}
	})
}

func TestLayoutsAreNeverCopiedWhole(t *testing.T) {
	const side = 4096 // a message of 16 MiB
	shape := []int{side, side + 1}
	grids := [][]byte{make([]byte, side*(side+1)), make([]byte, side*(side+1))}
	name := t.TempDir() + "/grid"
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx, other := t.Context(), 1-c.Rank()
		part, place := mpi.Subarray(grids[c.Rank()], shape, []int{0, 1}, []int{side, side}), mpi.Box(shape, []int{0, 0}, []int{side, side})
		w, err := mpi.NewWindow(ctx, c, onRank(c, 1, grids[1], nil))
		mustWork(t, err)
		f := createFile(t, c, name, mpi.StripeSize(1<<20))
		for _, call := range []struct {
			name string
			run  func() error
		}{
			{"SendBuffer", func() error {
				if c.Rank() == 0 {
					return mpi.SendBuffer(ctx, c, part, other, 0)
				}
				return errorOf(mpi.RecvBuffer(ctx, c, part, other, 0))
			}},
			{"Put", func() error { w.Put(part, onRank(c, 0, 1, mpi.NoRank), place); return w.Fence(ctx) }},
			{"Write", func() error { return f.Write(ctx, onRank(c, 0, part, mpi.Buffer{}), 0, mpi.At(0)) }},
			{"ReadAll", func() error { return f.ReadAll(ctx, onRank(c, 1, part, mpi.Buffer{}), 0, mpi.At(0)) }},
		} {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			mustWork(t, c.Barrier(ctx))
			mustWork(t, call.run())
			mustWork(t, c.Barrier(ctx))
			runtime.ReadMemStats(&after)
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > side*side/2 {
				t.Errorf("%s allocated %d bytes for a message of %d", call.name, allocated, side*side)
			}
		}
		mustWork(t, f.Close(ctx))
		mustWork(t, w.Close(ctx))
	}, mpitest.Nodes(2))
}
