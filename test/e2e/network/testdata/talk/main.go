// Talk passes 1 MiB from every rank to every other and checks it. With an
// argument it goes on until that file exists on rank 0's node.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func main() { mpi.Main(talk) }

func talk(ctx context.Context, c *mpi.Comm) error {
	const each = 1 << 17
	out, in := make([]int, each*c.Size()), make([]int, each*c.Size())
	for i := range out {
		out[i] = c.Rank()
	}
	for round, done := 0, []bool{false}; !done[0]; round++ {
		clear(in)
		if err := mpi.Alltoall(ctx, c, in, out); err != nil {
			return err
		}
		for i, v := range in {
			if v != i/each {
				return fmt.Errorf("element %d is %d", i, v)
			}
		}
		if round == 0 {
			fmt.Println("talked")
		}
		done[0] = true
		if len(os.Args) > 1 {
			_, err := os.Stat(os.Args[1])
			done[0] = err == nil
		}
		if err := mpi.Bcast(ctx, c, done, 0); err != nil {
			return err
		}
	}
	return nil
}
