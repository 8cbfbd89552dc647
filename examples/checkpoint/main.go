// Checkpoint saves a distributed grid in one file, and restores it on any
// number of ranks.
//
// The file is a header and then the whole grid in row-major order, so it does
// not depend on how the grid was cut up. The program plays the Game of Life; a
// restored run goes on from the saved generation, and checks its result against
// a serial run from the start.
//
//	gompi run -n 4 ./checkpoint -save life.ckpt
//	gompi run -n 3 ./checkpoint -restore life.ckpt
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

type config struct {
	n, steps      int
	save, restore string
}

func main() {
	var cfg config
	flag.IntVar(&cfg.n, "n", 200, "cells along each side of a new grid")
	flag.IntVar(&cfg.steps, "steps", 50, "generations to play")
	flag.StringVar(&cfg.restore, "restore", "", "start from this `file`")
	flag.StringVar(&cfg.save, "save", "", "save the last generation in this `file`")
	flag.Parse()
	mpi.Main(func(ctx context.Context, c *mpi.Comm) error {
		return run(ctx, c, cfg, os.Stdout)
	})
}

func run(ctx context.Context, c *mpi.Comm, cfg config, out io.Writer) error {
	grid, err := mpi.NewCart(ctx, c, []int{0, 0}, []bool{true, true})
	if err != nil {
		return err
	}
	var t *tile
	if cfg.restore != "" {
		t, err = restore(ctx, grid, cfg.restore)
	} else if t, err = newTile(cfg.n, grid.Dims(), grid.Coords()); err == nil {
		t.seed()
	}
	if err != nil {
		return err
	}

	first := t.generation
	for range cfg.steps {
		if err := mpi.ExchangeHalo(ctx, grid, t.cells, t.shape(), 1); err != nil {
			return err
		}
		t.step()
	}

	wrong, err := mpi.AllreduceValue(ctx, c, t.differencesFromSerialRun(), mpi.Sum)
	if err != nil {
		return err
	}
	if wrong > 0 {
		return fmt.Errorf("%d cells differ from the serial run", wrong)
	}
	if cfg.save != "" {
		if err := save(ctx, grid, t, cfg.save); err != nil {
			return err
		}
	}
	if c.Rank() == 0 {
		_, err = fmt.Fprintf(out, "checkpoint: generations %d to %d on %d ranks match the serial run\n", first, t.generation, c.Size())
	}
	return errors.Join(err, grid.Close(ctx))
}
