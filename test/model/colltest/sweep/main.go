// Command sweep checks every collective against the serial model, on the world
// communicator and on communicators split from it.
package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/test/model/colltest"
)

var (
	seed   = flag.Uint64("seed", 1, "what the trials are drawn from")
	rounds = flag.Int("rounds", 1, "trials of each collective, with buffers of any length up to -bytes")
	bytes  = flag.Int("bytes", 1<<20, "the length of one more trial of each collective")
)

func main() {
	flag.Parse()
	mpi.Main(sweep)
}

func sweep(ctx context.Context, c *mpi.Comm) error {
	r := rand.New(rand.NewPCG(*seed, 0))
	for _, name := range colltest.Names {
		trial := colltest.Draw(r, name, c.Size(), 1)
		trial.Bytes = *bytes
		if err := trial.Run(ctx, c); err != nil {
			return err
		}
	}
	if err := colltest.Opening(ctx, c, *seed); err != nil {
		return err
	}
	third, err := c.Split(ctx, c.Rank()%3, r.Perm(c.Size())[c.Rank()])
	if err != nil {
		return err
	}
	node, err := c.SplitNode(ctx)
	if err != nil {
		return err
	}
	for _, comm := range []*mpi.Comm{c, third, node} {
		if err := colltest.Sweep(ctx, comm, *seed, *rounds, *bytes); err != nil {
			return err
		}
	}
	leaders := 0
	if node.Rank() == 0 {
		leaders = 1
	}
	nodes, err := mpi.AllreduceValue(ctx, c, leaders, mpi.Sum)
	if c.Rank() == 0 && err == nil {
		fmt.Printf("%d ranks on %d nodes match the model\n", c.Size(), nodes)
	}
	return err
}
