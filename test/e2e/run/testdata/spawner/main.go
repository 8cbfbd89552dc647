// Command spawner spawns two ranks of the command in its arguments, which must
// end by running spawner without any. The jobs then disconnect.
package main

import (
	"context"
	"os"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func main() { mpi.Main(run) }

func run(ctx context.Context, c *mpi.Comm) error {
	other, err := c.Parent()
	if len(os.Args) > 1 {
		other, err = c.Spawn(ctx, []mpi.Program{{Path: os.Args[1], Args: os.Args[2:], Ranks: 2}})
	}
	if err != nil {
		return err
	}
	return other.Close(ctx)
}
