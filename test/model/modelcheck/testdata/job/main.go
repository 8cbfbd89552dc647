// Job runs every model check in the working directory, which all ranks must share.
package main

import (
	"context"
	"flag"
	"fmt"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/test/model/modelcheck"
)

func main() {
	seeds := flag.Uint64("seeds", 10, "trials of each check")
	flag.Parse()
	mpi.Main(func(ctx context.Context, c *mpi.Comm) error {
		for _, check := range modelcheck.Checks {
			for seed := range *seeds {
				if err := check.Run(ctx, c, seed, "."); err != nil {
					return err
				}
			}
		}
		node, err := c.SplitNode(ctx)
		if err == nil && c.Rank() == 0 {
			fmt.Printf("%d checks passed on %d ranks, %d of them on the first node\n", len(modelcheck.Checks), c.Size(), node.Size())
		}
		return err
	})
}
