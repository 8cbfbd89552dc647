package mpi_test

import (
	"slices"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func TestHaloPlanVarFollowsASwap(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, c *mpi.Comm) {
		ctx, shape := t.Context(), []int{5, 4}
		grid, err := mpi.NewCart(ctx, c, []int{2, 2}, []bool{true, false})
		mustWork(t, err)
		u, v := make([]int, 20), make([]int, 20)
		halo := mpi.NewHaloPlanVar(grid, &u, shape, 1)
		for step := range 4 {
			for i := range u {
				u[i] = 1000*step + 100*c.Rank() + i
			}
			want, other := slices.Clone(u), slices.Clone(v)
			mustWork(t, mpi.ExchangeHalo(ctx, grid, want, shape, 1))
			run := halo.Start()
			u, v = v, u // a run keeps the slice that it started with
			mustWork(t, mpi.WaitAll(ctx, run))
			if !slices.Equal(v, want) || !slices.Equal(u, other) {
				t.Fatalf("step %d left %v and %v, want %v and %v", step, v, u, want, other)
			}
		}
	}, mpitest.Nodes(2))
}

// withLoneRing runs f on a grid whose one rank is its own neighbour.
func withLoneRing(t *testing.T, f func(*testing.T, *mpi.Cart), opts ...mpitest.Option) {
	t.Helper()
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		grid, err := mpi.NewCart(t.Context(), c, []int{1}, []bool{true})
		mustWork(t, err)
		f(t, grid)
	}, opts...)
}

func TestHaloPlanVarDoesNotAllocate(t *testing.T) {
	withLoneRing(t, func(t *testing.T, grid *mpi.Cart) {
		u, v := make([]int, 4), make([]int, 4)
		halo := mpi.NewHaloPlanVar(grid, &u, []int{4}, 1)
		step := func() {
			mustWork(t, halo.Run(t.Context()))
			u, v = v, u
		}
		if n := testing.AllocsPerRun(100, step); n > 0 {
			t.Errorf("%v allocations per run", n)
		}
	})
}

func TestHaloPlanVarMistakes(t *testing.T) {
	shape := []int{4}
	for text, makePlan := range map[string]func(*mpi.Cart, []int) *mpi.Plan{
		"cells is nil": func(grid *mpi.Cart, _ []int) *mpi.Plan { return mpi.NewHaloPlanVar[int](grid, nil, shape, 1) },
		"cells now has 3 elements": func(grid *mpi.Cart, u []int) *mpi.Plan {
			halo := mpi.NewHaloPlanVar(grid, &u, shape, 1)
			u = u[:3]
			return halo
		},
		"of the plan overlap": func(grid *mpi.Cart, u []int) *mpi.Plan {
			halo, v := mpi.NewHaloPlanVar(grid, &u, shape, 1), make([]int, 4)
			halo.Send(mpi.Slice([]int{1}), 0, 0)
			halo.Recv(mpi.Slice(v[:1]), 0, 0)
			if err := halo.Run(t.Context()); err != nil {
				t.Error(err)
			}
			u = v
			return halo
		},
	} {
		withLoneRing(t, func(t *testing.T, grid *mpi.Cart) {
			refused(t, makePlan(grid, make([]int, 4)).Run(t.Context()), mpi.ErrInvalid, text)
		}, expectMistakes)
	}
}
