// Traffic times MPI operations on request. ../c/traffic.c is the same program in C.
package main

import (
	"context"
	"errors"
	"flag"
	"runtime"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/test/benchproto"
)

var countAllocations = flag.Bool("allocations", false, "count allocations, which disturbs the times")

func main() {
	flag.Parse()
	mpi.Main(serve)
}

func allocations() uint64 {
	if !*countAllocations {
		return 0
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.Mallocs
}

func serve(ctx context.Context, c *mpi.Comm) error {
	node, err := c.SplitNode(ctx)
	if err != nil {
		return err
	}
	localSize := node.Size()
	if err := errors.Join(node.Close(ctx), c.Barrier(ctx)); err != nil {
		return err
	}
	t := &traffic{comm: c, rank: c.Rank(), size: c.Size()}
	return benchproto.Serve(c.Size(), localSize, func(cmd benchproto.Command) (benchproto.Done, error) {
		return t.measure(ctx, cmd)
	})
}

func (t *traffic) measure(ctx context.Context, cmd benchproto.Command) (benchproto.Done, error) {
	prepare, ok := operations[cmd.Operation]
	if !ok {
		return benchproto.Done{}, errors.New("unknown operation")
	}
	t.serial++
	op := prepare(t, cmd.Bytes)
	if op.open != nil {
		if err := op.open(ctx); err != nil {
			return benchproto.Done{}, err
		}
	}
	if err := op.run(ctx, cmd.WarmUp()); err != nil {
		return benchproto.Done{}, err
	}

	before := allocations()
	if err := t.comm.Barrier(ctx); err != nil {
		return benchproto.Done{}, err
	}
	start := time.Now()
	if err := op.run(ctx, cmd.Iterations); err != nil {
		return benchproto.Done{}, err
	}
	elapsed := time.Since(start)
	if op.timed != nil {
		elapsed = *op.timed
	}
	if err := t.comm.Barrier(ctx); err != nil {
		return benchproto.Done{}, err
	}
	allocated := allocations() - before
	if op.close != nil {
		if err := op.close(ctx); err != nil {
			return benchproto.Done{}, err
		}
	}

	return benchproto.Done{
		Seconds:     elapsed.Seconds(),
		Wrong:       op.check != nil && !op.check(cmd.Iterations),
		Allocations: allocated,
	}, nil
}
