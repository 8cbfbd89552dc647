// Command goparent spawns two ranks of the C program that it is given, and trades a number with each.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func main() {
	mpi.Main(func(ctx context.Context, c *mpi.Comm) error {
		link, err := c.Spawn(ctx, []mpi.Program{{Path: os.Args[1], Args: []string{"double"}, Ranks: 2}})
		if err != nil {
			return err
		}
		child, got := link.Remote(c.Rank()), make([]int32, 1)
		if _, err := mpi.SendRecv(ctx, link.Merged(), []int32{21}, child, 0, got, child, 0); err != nil {
			return err
		}
		fmt.Println(got[0])
		return errors.Join(link.Merged().Barrier(ctx), link.Close(ctx))
	})
}
