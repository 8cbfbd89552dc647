// Listener keeps a receive posted in a goroutine of its own, and meanwhile computes
// or deadlocks, as its argument says.
package main

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func main() { mpi.Main(run) }

func compute() {
	for began := time.Now(); time.Since(began) < 4*time.Second; {
		continue
	}
}

func run(ctx context.Context, c *mpi.Comm) error {
	if err := c.Barrier(ctx); err != nil {
		return err
	}
	go mpi.Recv(ctx, c, []int{0}, mpi.AnySource, 1) //nolint:errcheck // line: listen
	go func() {
		for range time.Tick(10 * time.Millisecond) { // a heartbeat is no work
			continue
		}
	}()
	receive := func() {
		_, _ = mpi.Recv(ctx, c, []int{0}, 1-c.Rank(), 2) // line: receive
	}
	var workers sync.WaitGroup
	switch os.Args[1] {
	case "compute": // in the main goroutine on one rank, and in another on the other
		if c.Rank() == 0 {
			compute()
		} else {
			workers.Go(compute)
		}
	case "deadlock": // likewise
		if c.Rank() == 0 {
			receive()
		} else {
			workers.Go(receive)
		}
	}
	workers.Wait()
	return c.Barrier(ctx)
}
