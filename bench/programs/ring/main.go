// Ring is the least that a real job does: start, pass a message round a ring, reduce, finish.
// ../c/ring.c is its C twin.
package main

import (
	"context"
	"fmt"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func main() { mpi.Main(ring) }

func ring(ctx context.Context, c *mpi.Comm) error {
	rank, size := c.Rank(), c.Size()
	received := make([]int, 1)
	if _, err := mpi.SendRecv(ctx, c, []int{rank}, (rank+1)%size, 0, received, (rank+size-1)%size, 0); err != nil {
		return err
	}
	sum, err := mpi.AllreduceValue(ctx, c, received[0], mpi.Sum)
	if err == nil && rank == 0 {
		fmt.Printf("%d ranks, sum %d\n", size, sum)
	}
	return err
}
