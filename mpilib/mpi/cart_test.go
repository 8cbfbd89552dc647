package mpi_test

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func TestBalancedDims(t *testing.T) {
	for _, tc := range []struct {
		size       int
		dims, want []int
	}{
		{6, []int{0, 0}, []int{3, 2}}, // these three are the standard's
		{7, []int{0, 0}, []int{7, 1}},
		{6, []int{0, 3, 0}, []int{2, 3, 1}},
		{72, []int{0, 0}, []int{9, 8}}, // dealing out prime factors gives 12 by 6
		{24, []int{0, 2, 0}, []int{4, 2, 3}},
		{1, nil, nil},
		{1 << 20, []int{0, 0, 0, 0}, []int{32, 32, 32, 32}},
	} {
		if got, err := mpi.BalancedDims(tc.size, tc.dims...); err != nil || !slices.Equal(got, tc.want) {
			t.Errorf("BalancedDims(%d, %v) = %v, %v; want %v", tc.size, tc.dims, got, err, tc.want)
		}
	}
	for size := 1; size <= 400; size++ {
		var want []int // the first in lexical order that does not increase
		for a := size; a >= 1; a-- {
			for b := a; b >= 1 && size%a == 0; b-- {
				if size%(a*b) == 0 && size/(a*b) <= b {
					want = []int{a, b, size / (a * b)}
				}
			}
		}
		if got, err := mpi.BalancedDims(size, 0, 0, 0); err != nil || !slices.Equal(got, want) {
			t.Fatalf("BalancedDims(%d, 0, 0, 0) = %v, %v; want %v", size, got, err, want)
		}
	}
	refused(t, errorOf(mpi.BalancedDims(7, 0, 3, 0)), mpi.ErrInvalid, "dims [0 3 0] do not divide 7")
	refused(t, errorOf(mpi.BalancedDims(8, 2, 2)), mpi.ErrInvalid, "dims [2 2] hold 4 ranks, not 8")
	refused(t, errorOf(mpi.BalancedDims(8, -2)), mpi.ErrInvalid, "dims[0] is -2")
	refused(t, errorOf(mpi.BalancedDims(0, 0)), mpi.ErrInvalid, "size is 0")
}

func TestCartMistakes(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, c *mpi.Comm) {
		ctx, square := t.Context(), []int{2, 2}
		refused(t, errorOf(mpi.NewCart(ctx, c, []int{3, 2}, nil)), mpi.ErrInvalid, "dims [3 2] need 6 ranks")
		refused(t, errorOf(mpi.NewCart(ctx, c, square, onRank(c, 2, []bool{true}, nil))), mpi.ErrInvalid, "periodic has 1")
		refused(t, errorOf(mpi.NewCart(ctx, c, onRank(c, 3, []int{4, 1}, square), nil)), mpi.ErrMismatch, "disagree on dims")
		refused(t, errorOf(mpi.NewCart(ctx, c, square, []bool{true, c.Rank() == 1})), mpi.ErrMismatch, "disagree on periodic")
		refused(t, errorOf(mpi.NewCart(ctx, nil, square, nil)), mpi.ErrInvalid, "communicator is nil")
		refused(t, mpi.ExchangeHalo[int](ctx, nil, nil, nil, 0), mpi.ErrInvalid, "t is nil")

		grid, err := mpi.NewCart(ctx, c, square, []bool{true, false})
		mustWork(t, err)
		refused(t, errorOf(grid.CoordsOf(4)), mpi.ErrInvalid, "rank is 4")
		refused(t, errorOf(grid.RankAt(1)), mpi.ErrInvalid, "coords has 1")
		refused(t, errorOf(grid.Sub(ctx, []bool{true})), mpi.ErrInvalid, "keep has 1")
		refused(t, errorOf(grid.Sub(ctx, []bool{true, c.Rank() == 0})), mpi.ErrMismatch, "disagree on keep")
		_, _, err = grid.Shift(2, 1)
		refused(t, err, mpi.ErrInvalid, "dim is 2")
		if from, to, err := grid.Shift(1, math.MinInt); from != mpi.NoRank || to != mpi.NoRank || err != nil {
			t.Errorf("a huge shift gave %d, %d, %v", from, to, err)
		}
		if rank, err := grid.RankAt(-1, 2); rank != mpi.NoRank || err != nil {
			t.Errorf("RankAt beyond an edge gave %d, %v", rank, err)
		}

		cells := make([]int, 16)
		refused(t, mpi.ExchangeHalo(ctx, grid, cells, []int{16}, 1), mpi.ErrInvalid, "shape has 1 dimensions")
		refused(t, mpi.ExchangeHalo(ctx, grid, cells, []int{4, 3}, 1), mpi.ErrInvalid, "cells has 16")
		refused(t, mpi.ExchangeHalo(ctx, grid, cells, []int{4, 4}, -1), mpi.ErrInvalid, "width is -1")
		refused(t, mpi.NewHaloPlan(grid, cells, []int{4, 4}, 2).Run(ctx), mpi.ErrInvalid, "too small for width 2")
		mustWork(t, grid.Close(ctx))
		refused(t, mpi.ExchangeHalo(ctx, grid, cells, []int{4, 4}, 1), mpi.ErrClosed, "ExchangeHalo")
	}, expectMistakes)
}

func TestGraphMistakes(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		ctx := t.Context()
		left, right := []int{(c.Rank() + 2) % 3}, []int{(c.Rank() + 1) % 3}
		refused(t, errorOf(mpi.NewGraph(ctx, c, left, onRank(c, 1, []int{2, 3}, right))), mpi.ErrInvalid, "destinations[1] is 3")
		refused(t, errorOf(mpi.NewGraph(ctx, c, onRank(c, 2, nil, left), right)), mpi.ErrMismatch,
			"the destinations of rank 1 list rank 2 1 times, but the sources of rank 2 list rank 1 0 times")
		refused(t, errorOf(mpi.NewGraphFromEdges(ctx, c, onRank(c, 0, [][2]int{{0, -1}}, nil))), mpi.ErrInvalid, "edges[0] is [0 -1]")

		g, err := mpi.NewGraph(ctx, c, append(left, mpi.NoRank), right)
		mustWork(t, err)
		dst, src := make([]int, 4), make([]int, 2)
		refused(t, mpi.NeighborAllgather(ctx, g, dst[:3], src), mpi.ErrInvalid, "dst has 3 elements")
		refused(t, mpi.NeighborAlltoall(ctx, g, dst, dst[:2]), mpi.ErrInvalid, "dst and src overlap")
		refused(t, mpi.NeighborAllgatherv(ctx, g, dst, src, []int{2}), mpi.ErrInvalid, "counts has 1 entries")
		refused(t, mpi.NeighborAlltoallv(ctx, g, dst, src, []int{2, 2}, []int{3}), mpi.ErrInvalid, "srcCounts[0] is 3")
		refused(t, mpi.NeighborAlltoallv(ctx, g, dst, src, []int{2, 1}, []int{2}), mpi.ErrInvalid, "dstCounts add up to 3")
		refused(t, mpi.NewNeighborPlan(g, nil, nil).Run(ctx), mpi.ErrInvalid, "dst has 0 buffers")
		refused(t, mpi.NeighborAllgather(ctx, g, dst, src), mpi.ErrRevoked, "its NeighborAllgather failed: dst has 3")

		g, err = mpi.NewGraph(ctx, c, append(left, mpi.NoRank), right)
		mustWork(t, err)
		exchange := onRank(c, 0, mpi.NeighborAlltoall[int], mpi.NeighborAllgather[int])
		if err := exchange(ctx, g, dst, src); c.Rank() == 2 {
			mustWork(t, err) // its source made the same call
		} else {
			refused(t, err, mpi.ErrMismatch, onRank(c, 0, "rank 2 is in an allgather", "rank 0 is in an all-to-all"))
		}
		refused(t, mpi.NeighborAllgather(ctx, g, dst, src[:1]), mpi.ErrMismatch, "NeighborAllgather")
		refused(t, mpi.NeighborAllgather(ctx, g, dst[:2], src), mpi.ErrTruncated, "NeighborAllgather")
	}, expectMistakes)
}

func TestCancelledHaloRevokesTheGrid(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		grid, err := mpi.NewCart(t.Context(), c, []int{2}, nil)
		mustWork(t, err)
		if c.Rank() == 1 {
			refused(t, errorOf(grid.Comm().Probe(t.Context(), 0, 0)), mpi.ErrRevoked, "HaloPlan")
			return
		}
		run := mpi.NewHaloPlan(grid, make([]int, 3), []int{3}, 1).Start()
		run.Cancel()
		refused(t, errorOf(run.Wait(t.Context())), context.Canceled, "HaloPlan")
	})
}

func TestHaloPlanDoesNotAllocate(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		grid, err := mpi.NewCart(t.Context(), c, []int{1, 1}, []bool{true, true})
		mustWork(t, err)
		plan := mpi.NewHaloPlan(grid, make([]float64, 100), []int{10, 10}, 1)
		if n := testing.AllocsPerRun(100, func() { mustWork(t, plan.Run(t.Context())) }); n > 0 {
			t.Errorf("%v allocations per run", n)
		}
	})
}
