// Heat lets hot shapes cool on a square plate whose edges stay cold.
//
// Each rank owns a band of rows and swaps its outer rows with its neighbours
// before every step. Rank 0 then gathers the plate, checks it bit for bit
// against a serial run, and can draw it.
//
//	gompi run -n 4 ./heat -png heat.png
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

type config struct {
	n, steps int
	check    bool
	picture  string
}

func main() {
	var cfg config
	flag.IntVar(&cfg.n, "n", 512, "cells along each side of the plate")
	flag.IntVar(&cfg.steps, "steps", 500, "time steps")
	flag.BoolVar(&cfg.check, "check", true, "compare the result with a serial run")
	flag.StringVar(&cfg.picture, "png", "", "draw the result in this `file`")
	flag.Parse()
	mpi.Main(func(ctx context.Context, c *mpi.Comm) error {
		return run(ctx, c, cfg, os.Stdout)
	})
}

func run(ctx context.Context, c *mpi.Comm, cfg config, out io.Writer) error {
	n := cfg.n
	if cfg.steps < 0 {
		return fmt.Errorf("-steps %d is negative", cfg.steps)
	}
	if n < c.Size() {
		return fmt.Errorf("-n %d leaves some of the %d ranks without a row", n, c.Size())
	}
	firstRow := func(rank int) int { return rank * n / c.Size() }
	b := newBand(n, firstRow(c.Rank()), firstRow(c.Rank()+1))

	if err := c.Barrier(ctx); err != nil { // so that the times leave out start-up
		return err
	}
	start := time.Now()
	change, waits, err := solve(ctx, c, b, cfg.steps)
	if err != nil {
		return err
	}
	total := time.Since(start)

	// The rank that computed longest in a step waited for nothing but messages.
	if err := mpi.Allreduce(ctx, c, waits, waits, mpi.Min); err != nil {
		return err
	}
	var communication time.Duration
	for _, wait := range waits {
		communication += wait
	}

	var plate []float64
	if c.Rank() == 0 {
		plate = make([]float64, n*n)
	}
	counts := make([]int, c.Size())
	for rank := range counts {
		counts[rank] = (firstRow(rank+1) - firstRow(rank)) * n
	}
	if err := mpi.Gatherv(ctx, c, plate, b.owned(), counts, 0); err != nil || c.Rank() != 0 {
		return err
	}

	report := fmt.Sprintf("heat: %d x %d cells, %d steps on %d ranks, last change %.3g", n, n, cfg.steps, c.Size(), change)
	if cfg.check {
		if !slices.Equal(plate, solveSerially(n, cfg.steps)) {
			return errors.New("the result differs from the serial run")
		}
		report += ", matches the serial run"
	}
	report += fmt.Sprintf("\ntime: total %.6fs, communication %.6fs\n", total.Seconds(), communication.Seconds())
	if cfg.picture != "" {
		if err := draw(cfg.picture, plate, n); err != nil {
			return err
		}
		report += "picture: " + cfg.picture + "\n"
	}
	_, err = io.WriteString(out, report)
	return err
}

// solve advances every rank's band. It returns the largest change anywhere in
// the last step, and how long this rank spent communicating in each step.
func solve(ctx context.Context, c *mpi.Comm, b *band, steps int) (change float64, waits []time.Duration, err error) {
	// The band alternates between two arrays, so each gets a plan.
	halos := [2]*mpi.Plan{planHalo(c, b.cells, b.n), planHalo(c, b.next, b.n)}
	defer func() { err = errors.Join(err, halos[0].Close(), halos[1].Close()) }()

	waits = make([]time.Duration, steps)
	for step := range steps {
		start := time.Now()
		if err := halos[step%2].Run(ctx); err != nil {
			return 0, nil, err
		}
		waits[step] += time.Since(start)

		change = b.step()

		start = time.Now()
		change, err = mpi.AllreduceValue(ctx, c, change, mpi.Max)
		if err != nil {
			return 0, nil, err
		}
		waits[step] += time.Since(start)
	}
	return change, waits, nil
}

// planHalo describes the exchange that fills the first and last row of cells
// from the ranks above and below.
func planHalo(c *mpi.Comm, cells []float64, n int) *mpi.Plan {
	const upwards, downwards = 0, 1 // tags
	row := func(i int) mpi.Buffer { return mpi.Slice(cells[i*n : (i+1)*n]) }
	last := len(cells)/n - 1

	halo := c.NewPlan()
	if above := c.Rank() - 1; above >= 0 {
		halo.Recv(row(0), above, downwards)
		halo.Send(row(1), above, upwards)
	}
	if below := c.Rank() + 1; below < c.Size() {
		halo.Recv(row(last), below, upwards)
		halo.Send(row(last-1), below, downwards)
	}
	return halo
}

func solveSerially(n, steps int) []float64 {
	whole := newBand(n, 0, n)
	for range steps {
		whole.step()
	}
	return whole.owned()
}
