// Cg solves Poisson's equation on a cube with conjugate gradients.
//
// The ranks form a three-dimensional grid, and each owns a brick of the cube
// inside one layer of ghost cells. The right-hand side is made from a known
// solution, which the result is checked against.
//
//	gompi run -n 8 ./cg -n 96
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

const (
	tolerance = 1e-10 // of the residual, relative to the right-hand side
	maxError  = 1e-6  // of any cell
)

func main() {
	n := flag.Int("n", 64, "cells along each side of the cube")
	iterations := flag.Int("iterations", 10_000, "give up after this many")
	flag.Parse()
	mpi.Main(func(ctx context.Context, c *mpi.Comm) error {
		return run(ctx, c, *n, *iterations, os.Stdout)
	})
}

func run(ctx context.Context, c *mpi.Comm, n, limit int, out io.Writer) error {
	grid, err := mpi.NewCart(ctx, c, []int{0, 0, 0}, nil)
	if err != nil {
		return err
	}
	if n < grid.Dims()[0] {
		return fmt.Errorf("-n %d leaves part of a %v grid of ranks without cells", n, grid.Dims())
	}
	b := newBrick(n, grid.Dims(), grid.Coords())

	// The known solution has a value in the ghost cells too, so the right-hand
	// side owes nothing to the halo exchange that is being checked.
	want, rhs := b.sample(solution), b.newField()
	b.laplace(rhs, want)
	got, iterations, err := solve(ctx, grid, b, rhs, limit)
	if err != nil {
		return err
	}

	worst := 0.0
	for i := range b.owned() {
		worst = max(worst, math.Abs(got[i]-want[i]))
	}
	worst, err = mpi.AllreduceValue(ctx, c, worst, mpi.Max)
	if err != nil {
		return err
	}
	if !(worst < maxError) {
		return fmt.Errorf("after %d iterations a cell is off by %.1e", iterations, worst)
	}
	if c.Rank() == 0 {
		_, err = fmt.Fprintf(out, "cg: %d^3 cells on a %v grid of ranks match the known solution to %.1e after %d iterations\n",
			n, grid.Dims(), worst, iterations)
	}
	return errors.Join(err, grid.Close(ctx))
}

// solution is no eigenvector of the operator, which would converge at once.
func solution(x, y, z float64) float64 {
	return 64 * x * (1 - x) * y * (1 - y) * z * (1 - z) * math.Cos(5*x+3*y*z)
}

// solve returns the x for which laplace(x) is rhs.
func solve(ctx context.Context, grid *mpi.Cart, b brick, rhs []float64, limit int) (x []float64, iterations int, err error) {
	x, residual, direction, image := b.newField(), b.newField(), b.newField(), b.newField()
	copy(residual, rhs)
	copy(direction, rhs)

	halo := mpi.NewHaloPlan(grid, direction, b.shape[:], 1, mpi.FacesOnly())
	defer func() { err = errors.Join(err, halo.Close()) }()
	dot := func(u, v []float64) (float64, error) {
		sum := 0.0
		for i := range b.owned() {
			sum += u[i] * v[i]
		}
		return mpi.AllreduceValue(ctx, grid.Comm(), sum, mpi.Sum)
	}

	norm, err := dot(residual, residual)
	for goal := norm * tolerance * tolerance; err == nil && norm > goal && iterations < limit; iterations++ {
		if err := halo.Run(ctx); err != nil {
			return nil, 0, err
		}
		b.laplace(image, direction)
		var curvature float64
		curvature, err = dot(direction, image)
		if err != nil {
			return nil, 0, err
		}
		step, previous := norm/curvature, norm
		for i := range b.owned() {
			x[i] += step * direction[i]
			residual[i] -= step * image[i]
		}
		norm, err = dot(residual, residual)
		keep := norm / previous
		for i := range b.owned() {
			direction[i] = residual[i] + keep*direction[i]
		}
	}
	return x, iterations, err
}
