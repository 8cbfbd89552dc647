package mpi_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// The middle of a 3 by 4 matrix is sent, and arrives as a plain slice.
func ExampleSubarray() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		matrix := []int{
			11, 12, 13, 14,
			21, 22, 23, 24,
			31, 32, 33, 34,
		}
		middle := mpi.Subarray(matrix, []int{3, 4}, []int{0, 1}, []int{3, 2})
		got := make([]int, 6)
		err := mpi.WaitAll(ctx, mpi.IsendBuffer(c, middle, c.Rank(), 0), mpi.Irecv(c, got, c.Rank(), 0))
		fmt.Println(got)
		return err
	})
	// Output: [12 13 22 23 32 33]
}

func ExampleField() {
	type particle struct {
		Name string
		Mass float64
	}
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		particles := []particle{{"electron", 0.511}, {"muon", 105.7}}
		masses := mpi.Field(particles, func(p *particle) *float64 { return &p.Mass })
		err := mpi.BcastBuffer(ctx, c, masses, 0)
		fmt.Println(particles)
		return err
	})
	// Output: [{electron 0.511} {muon 105.7}]
}

func ExampleBalancedDims() {
	fmt.Println(mpi.BalancedDims(24, 0, 0, 0))
	fmt.Println(mpi.BalancedDims(24, 0, 2, 0))
	// Output:
	// [4 3 2] <nil>
	// [4 2 3] <nil>
}

// Each rank passes its place on the grid to the next in its row.
func ExampleNewCart() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		grid, err := mpi.NewCart(ctx, c, []int{0, 0}, []bool{false, true})
		if err != nil {
			return err
		}
		from, to, err := grid.Shift(1, +1)
		if err != nil {
			return err
		}
		got := make([]int, 2)
		_, err = mpi.SendRecv(ctx, grid.Comm(), grid.Coords(), to, 0, got, from, 0)
		fmt.Println("on a", grid.Dims(), "grid, heard from", got)
		return errors.Join(err, grid.Close(ctx))
	})
	// Output: on a [1 1] grid, heard from [0 0]
}

// The rows wrap around and the columns do not. Alone, a rank is its own neighbour.
func ExampleExchangeHalo() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		grid, err := mpi.NewCart(ctx, c, []int{0, 0}, []bool{false, true})
		if err != nil {
			return err
		}
		cells := []int{
			0, 0, 0, 0, 0,
			0, 1, 2, 3, 0,
			0, 4, 5, 6, 0,
			0, 0, 0, 0, 0,
		}
		err = mpi.ExchangeHalo(ctx, grid, cells, []int{4, 5}, 1)
		fmt.Println(cells[:5], cells[5:10], cells[10:15], cells[15:])
		return errors.Join(err, grid.Close(ctx))
	})
	// Output: [0 0 0 0 0] [3 1 2 3 1] [6 4 5 6 4] [0 0 0 0 0]
}

// Each rank names only whom it sends to: the next, and the one at twice its number.
func ExampleNewGraphFromEdges() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		me, n := c.Rank(), c.Size()
		g, err := mpi.NewGraphFromEdges(ctx, c, [][2]int{{me, (me + 1) % n}, {me, 2 * me % n}})
		if err != nil {
			return err
		}
		loads := make([]float64, len(g.Sources()))
		err = mpi.NeighborAllgather(ctx, g, loads, []float64{0.75})
		fmt.Println("ranks", g.Sources(), "have loads", loads)
		return errors.Join(err, g.Close(ctx))
	})
	// Output: ranks [0 0] have loads [0.75 0.75]
}
