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
//
// With -resume, a signal makes it save and stop, and the same command goes on
// from there. That is how life.sbatch outlasts Slurm's time limit.
//
//	sbatch life.sbatch -n 4000 -steps 1000000 -check=false -save last.ckpt
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

type config struct {
	n, steps              int
	check                 bool
	save, restore, resume string
}

func main() {
	var cfg config
	flag.IntVar(&cfg.n, "n", 200, "cells along each side of a new grid")
	flag.IntVar(&cfg.steps, "steps", 50, "generations to play; with -resume, in all runs together")
	flag.BoolVar(&cfg.check, "check", true, "compare the result with a serial run")
	flag.StringVar(&cfg.restore, "restore", "", "start from this `file`")
	flag.StringVar(&cfg.save, "save", "", "save the last generation in this `file`")
	flag.StringVar(&cfg.resume, "resume", "", "on USR1 or TERM, save in this `file` and stop; go on from it if it exists, and remove it at the end")
	flag.Parse()
	stop := new(mpi.Stop)
	if cfg.resume != "" {
		stop = mpi.NotifyStop(syscall.SIGUSR1, syscall.SIGTERM)
	}
	mpi.Main(func(ctx context.Context, c *mpi.Comm) error {
		return run(ctx, c, cfg, stop, os.Stdout)
	})
}

func run(ctx context.Context, c *mpi.Comm, cfg config, stop *mpi.Stop, out io.Writer) error {
	if c.Rank() != 0 {
		out = io.Discard
	}
	if cfg.resume != "" && (cfg.restore != "" || filepath.Clean(cfg.save) == filepath.Clean(cfg.resume)) {
		return errors.New("-resume needs a file of its own, and excludes -restore")
	}
	grid, err := mpi.NewCart(ctx, c, []int{0, 0}, []bool{true, true})
	if err != nil {
		return err
	}
	t, err := firstTile(ctx, grid, cfg)
	if err != nil {
		return err
	}
	first, last := t.generation, t.generation+cfg.steps
	if cfg.resume != "" {
		last = cfg.steps
		if _, err := fmt.Fprintf(out, "checkpoint: starting at generation %d of %d\n", first, last); err != nil {
			return err
		}
	}

	if err := advance(ctx, grid, t, last, stop); err != nil {
		return err
	}
	outcome := "are saved in " + cfg.resume
	if t.generation < last {
		err = save(ctx, grid, t, cfg.resume)
	} else {
		outcome, err = finish(ctx, grid, t, cfg)
	}
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "checkpoint: generations %d to %d on %d ranks %s\n", first, t.generation, c.Size(), outcome)
	return errors.Join(err, grid.Close(ctx))
}

// firstTile returns this rank's part of the generation to start from.
func firstTile(ctx context.Context, grid *mpi.Cart, cfg config) (*tile, error) {
	if cfg.restore != "" {
		return restore(ctx, grid, cfg.restore)
	}
	if cfg.resume != "" {
		found, err := exists(ctx, grid.Comm(), cfg.resume)
		if err != nil {
			return nil, err
		}
		if found {
			return restore(ctx, grid, cfg.resume)
		}
	}
	t, err := newTile(cfg.n, grid.Dims(), grid.Coords())
	if err == nil {
		t.seed()
	}
	return t, err
}

// advance plays up to the last generation, or until any rank is told to stop.
func advance(ctx context.Context, grid *mpi.Cart, t *tile, last int, stop *mpi.Stop) error {
	halo := mpi.NewHaloPlanVar(grid, &t.cells, t.shape(), 1)
	for t.generation < last {
		if err := halo.Run(ctx); err != nil {
			return err
		}
		t.step()
		if stopping, err := stop.Requested(ctx, grid.Comm()); stopping || err != nil {
			return err
		}
	}
	return nil
}

// finish checks and saves the last generation, and says how that went.
func finish(ctx context.Context, grid *mpi.Cart, t *tile, cfg config) (outcome string, err error) {
	c := grid.Comm()
	outcome = "are done"
	if cfg.check {
		wrong, err := mpi.AllreduceValue(ctx, c, t.differencesFromSerialRun(), mpi.Sum)
		if err != nil {
			return "", err
		}
		if wrong > 0 {
			return "", fmt.Errorf("%d cells differ from the serial run", wrong)
		}
		outcome = "match the serial run"
	}
	if cfg.save != "" {
		if err := save(ctx, grid, t, cfg.save); err != nil {
			return "", err
		}
	}
	if cfg.resume != "" && c.Rank() == 0 {
		if err := os.Remove(cfg.resume); err != nil && !errors.Is(err, os.ErrNotExist) {
			return "", err
		}
	}
	return outcome, nil
}
