// Abort is an MPI program whose last rank aborts, with its argument as the reason.
package main

import (
	"context"
	"errors"
	"os"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func main() {
	mpi.Main(func(ctx context.Context, c *mpi.Comm) error {
		if c.Rank() == c.Size()-1 {
			c.Abort(1, errors.New(os.Args[1]))
		}
		_, err := mpi.AllreduceValue(ctx, c, 1, mpi.Sum)
		return err
	})
}
