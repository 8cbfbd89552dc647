package mpi_test

import (
	"errors"
	"runtime"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func TestCollectivesDoNotAllocate(t *testing.T) {
	const ranks = 4
	for placement := range placements {
		onNodes(t, ranks, placement, func(t *testing.T, c *mpi.Comm) {
			ctx := t.Context()
			all, other, counts := make([]float64, 8*ranks), make([]float64, 8*ranks), []int{8, 8, 8, 8}
			own, long := make([]float64, 8), make([]float64, 5000)
			plan := c.NewPlan()
			plan.Add(func() mpi.Request { return mpi.Iallreduce(c, own, own, mpi.Max) })
			round := func() {
				_, valueErr := mpi.AllreduceValue(ctx, c, 1.5, mpi.Sum)
				_, waitErr := mpi.Ibcast(c, own, 1).Wait(ctx)
				mustWork(t, errors.Join(valueErr, waitErr, plan.Run(ctx), c.Barrier(ctx),
					mpi.Allreduce(ctx, c, long, long, mpi.Sum), mpi.Reduce(ctx, c, all, other, mpi.Sum, 2),
					mpi.Exscan(ctx, c, own, own, mpi.Sum), mpi.ReduceScatter(ctx, c, own, all, mpi.Min),
					mpi.Gather(ctx, c, all, own, 3), mpi.Scatterv(ctx, c, own, all, counts, 0),
					mpi.Allgather(ctx, c, all, own), mpi.Alltoall(ctx, c, all, all),
					mpi.Alltoallv(ctx, c, all, other, counts, counts)))
			}
			mallocs := func() uint64 {
				var stats runtime.MemStats
				runtime.ReadMemStats(&stats)
				return stats.Mallocs
			}
			// The count covers the whole process, where warming up and timers allocate
			// now and then. A call that allocates leaves no clean stretch at all.
			for attempt, clean := 0, false; !clean; attempt++ {
				before := mallocs()
				round()
				round()
				n := mallocs() - before
				var err error
				if clean, err = mpi.AllreduceValue(ctx, c, n == 0, mpi.Any); err != nil || attempt == 200 {
					t.Fatalf("%s: %d allocations in two rounds: %v", placement, n, err)
				}
			}
		})
	}
}
