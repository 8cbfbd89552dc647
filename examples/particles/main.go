// Particles moves particles round a ring of cells, in which those that share a cell
// push each other apart.
//
// Each rank owns a block of cells, and after every step hands the particles that have
// left it to their new owners. No rank knows who will send to it, or how much. Rank 0
// then gathers the particles, and checks them against a serial run.
//
//	gompi run -n 4 ./particles -particles 100000
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

type config struct {
	cells, particles, steps int
	seed                    uint64
}

func main() {
	var cfg config
	flag.IntVar(&cfg.cells, "cells", 4096, "cells in the ring")
	flag.IntVar(&cfg.particles, "particles", 10_000, "particles that a rank makes, on average")
	flag.IntVar(&cfg.steps, "steps", 200, "time steps")
	flag.Uint64Var(&cfg.seed, "seed", 0, "seed of the particles; 0 draws one")
	flag.Parse()
	mpi.Main(func(ctx context.Context, c *mpi.Comm) error {
		return run(ctx, c, cfg, os.Stdout)
	})
}

func run(ctx context.Context, c *mpi.Comm, cfg config, out io.Writer) error {
	if cfg.cells < 1 || cfg.particles < 0 || cfg.steps < 0 {
		return fmt.Errorf("-cells %d must be positive, and -particles %d and -steps %d must not be negative", cfg.cells, cfg.particles, cfg.steps)
	}
	// Ranks would draw different seeds, so all take rank 0's.
	seed, err := mpi.BcastValue(ctx, c, cmp.Or(cfg.seed, rand.Uint64()), 0)
	if err != nil {
		return err
	}
	space := ring{cells: cfg.cells, seed: seed}

	made := rand.New(rand.NewPCG(^seed, uint64(c.Rank()))).IntN(2*cfg.particles + 1)
	own, err := populate(ctx, c, space, made)
	if err != nil {
		return err
	}
	own, arrivals, err := simulate(ctx, c, space, own, cfg.steps)
	if err != nil {
		return err
	}

	totals := []int{made, arrivals}
	if err := mpi.Allreduce(ctx, c, totals, totals, mpi.Sum); err != nil {
		return err
	}
	all, err := mpi.AppendGather(ctx, c, nil, own, 0)
	if err != nil || c.Rank() != 0 {
		return err
	}
	if err := space.verify(all, totals[0], cfg.steps); err != nil {
		return fmt.Errorf("with -seed %d: %w", seed, err)
	}
	_, err = fmt.Fprintf(out, "particles: %d particles on %d ranks match the serial run after %d steps; they changed rank %d times\n",
		len(all), c.Size(), cfg.steps, totals[1])
	return err
}

// populate makes n particles, and returns those of all ranks that lie in this
// rank's cells. They start anywhere, so every rank sends to every other.
func populate(ctx context.Context, c *mpi.Comm, space ring, n int) ([]particle, error) {
	firstID, err := mpi.ExscanValue(ctx, c, n, mpi.Sum)
	if err != nil {
		return nil, err
	}
	byOwner := make([][]particle, c.Size())
	for i := range n {
		p := space.newParticle(firstID + i)
		owner := mpi.BlockOwner(space.cells, c.Size(), p.cell())
		byOwner[owner] = append(byOwner[owner], p)
	}
	own, _, err := mpi.AppendAlltoall(ctx, c, nil, byOwner)
	return own, err
}

// simulate returns the particles that end in this rank's cells, and how many came from
// other ranks on the way. In one step a particle goes only to a rank nearby.
func simulate(ctx context.Context, c *mpi.Comm, space ring, own []particle, steps int) (_ []particle, arrivals int, err error) {
	first, end := mpi.BlockRange(space.cells, c.Size(), c.Rank())
	for range steps {
		space.step(own, first, end)
		staying, leaving := own[:0], map[int][]particle{}
		for _, p := range own {
			owner := mpi.BlockOwner(space.cells, c.Size(), p.cell())
			if owner == c.Rank() {
				staying = append(staying, p)
			} else {
				leaving[owner] = append(leaving[owner], p)
			}
		}
		own, _, err = mpi.AppendAlltoallSparse(ctx, c, staying, leaving)
		if err != nil {
			return nil, 0, err
		}
		arrivals += len(own) - len(staying)
	}
	return own, arrivals, nil
}
