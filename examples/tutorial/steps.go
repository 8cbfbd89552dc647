package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpi/object"
)

type particle struct {
	Position [3]float64
	ID       int
}

// migrate hands some particles to the next rank, and appends those of the previous.
func migrate(ctx context.Context, c *mpi.Comm, staying, leaving []particle) ([]particle, error) {
	const tag = 0
	next, previous := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	send := mpi.Isend(c, leaving, next, tag)
	staying, _, err := mpi.AppendRecv(ctx, c, staying, previous, tag)
	return staying, errors.Join(err, mpi.WaitAll(ctx, send))
}

// relax runs a stencil on this rank's n by n cells, which lie inside a ring of ghosts.
func relax(ctx context.Context, grid *mpi.Cart, u []float64, n, steps int, stencil func(dst, src []float64)) ([]float64, error) {
	v := slices.Clone(u)
	halo := mpi.NewHaloPlanVar(grid, &u, []int{n + 2, n + 2}, 1)
	for range steps {
		if err := halo.Run(ctx); err != nil {
			return nil, err
		}
		stencil(v, u)
		u, v = v, u
	}
	return u, nil
}

// save writes every rank's cells, without their ghosts, as one array.
func save(ctx context.Context, grid *mpi.Cart, cells []float64, n int, name string) error {
	f, err := mpi.OpenFile(ctx, grid.Comm(), name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return err
	}
	dims, at, size := grid.Dims(), grid.Coords(), []int{n, n}
	inMemory := mpi.Subarray(cells, []int{n + 2, n + 2}, []int{1, 1}, size)
	inFile := mpi.Box([]int{dims[0] * n, dims[1] * n}, []int{at[0] * n, at[1] * n}, size)
	return errors.Join(f.WriteAll(ctx, inMemory, 0, inFile), f.Close(ctx))
}

// tally counts keys in bins that are dealt out over the ranks.
func tally(ctx context.Context, c *mpi.Comm, bins, keys []int) error {
	w, err := mpi.NewWindow(ctx, c, bins)
	if err != nil {
		return err
	}
	one := mpi.Slice([]int{1})
	for _, key := range keys {
		w.Accumulate(one, key%c.Size(), mpi.At(key/c.Size()), mpi.Sum)
	}
	return w.Close(ctx)
}

// split gives each of rank 0's lines to whichever rank is free.
func split(ctx context.Context, c *mpi.Comm, lines []string) ([][]string, error) {
	return object.Map(ctx, object.New(c), lines, func(_ context.Context, line string) ([]string, error) {
		return strings.Fields(line), nil
	}, 0)
}
