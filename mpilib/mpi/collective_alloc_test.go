package mpi_test

import (
	"runtime"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func TestCollectivesDoNotAllocate(t *testing.T) {
	const ranks = 4 // on two nodes, so that both boards and messages are used
	test := func(t *testing.T, c *mpi.Comm) {
		ctx := t.Context()
		all, other := make([]float64, 8*ranks), make([]float64, 8*ranks)
		counts := []int{8, 8, 8, 8}
		own, long := make([]float64, 8), make([]float64, 5000)
		plan := c.NewPlan()
		plan.Add(func() mpi.Request { return mpi.Iallreduce(c, own, own, mpi.Max) })
		for i, call := range []func() error{
			func() error { return c.Barrier(ctx) },
			func() error { _, err := mpi.AllreduceValue(ctx, c, 1.5, mpi.Sum); return err },
			func() error { _, err := mpi.Ibcast(c, own, 1).Wait(ctx); return err },
			func() error { return plan.Run(ctx) },
			func() error { return mpi.Allreduce(ctx, c, long, long, mpi.Sum) },
			func() error { return mpi.Reduce(ctx, c, all, other, mpi.Sum, 2) },
			func() error { return mpi.Exscan(ctx, c, own, own, mpi.Sum) },
			func() error { return mpi.ReduceScatter(ctx, c, own, all, mpi.Min) },
			func() error { return mpi.Gather(ctx, c, all, own, 3) },
			func() error { return mpi.Scatterv(ctx, c, own, all, counts, 0) },
			func() error { return mpi.Scatter(ctx, c, own, all, 3) },
			func() error { return mpi.Allgather(ctx, c, all, own) },
			func() error { return mpi.Allgatherv(ctx, c, all, own, counts) },
			func() error { return mpi.ReduceScatterv(ctx, c, own, all, counts, mpi.Min) },
			func() error { return mpi.Alltoall(ctx, c, all, all) },
			func() error { return mpi.Alltoallv(ctx, c, all, other, counts, counts) },
		} {
			// The count covers the whole process, where warming up and timers allocate
			// now and then. A call that allocates is never seen to be clean.
			var before, after runtime.MemStats
			var clean, allClean bool
			for attempt := 0; !allClean; attempt++ {
				runtime.ReadMemStats(&before)
				err := call()
				runtime.ReadMemStats(&after)
				mustWork(t, err)
				clean = clean || after.Mallocs == before.Mallocs
				if !clean && attempt == 200 {
					t.Fatalf("call %d makes %d allocations", i, after.Mallocs-before.Mallocs)
				}
				allClean, err = mpi.AllreduceValue(ctx, c, clean, mpi.All)
				mustWork(t, err)
			}
		}
	}
	onPlacement(t, []int{0, 0, 1, 1}, test)
	onPlacement(t, []int{0, 1, 0, 1}, test)
	onPlacement(t, []int{0, 0, 0, 0}, test)
	onPlacement(t, []int{0, 0, 0, 0}, func(t *testing.T, c *mpi.Comm) {
		useUpAllBoards(t, c)
		test(t, c)
	})
}

// useUpAllBoards leaves the ranks no board for c, however busy it becomes.
func useUpAllBoards(t *testing.T, c *mpi.Comm) {
	t.Helper()
	const mostBoards, busyCalls = 64, 70
	for i := range mostBoards {
		d, err := c.Dup(t.Context())
		mustWork(t, err)
		mustWork(t, firstCalls["on a board"](t.Context(), d))
		for call := 0; i >= boardsAtFirst && call < busyCalls; call++ {
			mustWork(t, d.Barrier(t.Context()))
		}
	}
}
