// Command world reports each rank's place and a sum over all of them. With
// "wait" the ranks then wait for ever; with "abort" or "die", the last one
// aborts with code 42 or is killed while the others wait.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func main() { mpi.Main(run) }

func run(ctx context.Context, c *mpi.Comm) error {
	sum, err := mpi.AllreduceValue(ctx, c, c.Rank(), mpi.Sum)
	if err != nil {
		return err
	}
	host, _ := os.Hostname()
	fmt.Printf("rank %d of %d on %s sum %d\n", c.Rank(), c.Size(), host, sum)
	if len(os.Args) < 2 {
		return nil
	}
	if c.Rank() == c.Size()-1 {
		switch os.Args[1] {
		case "abort":
			c.Abort(42, errors.New("on purpose"))
		case "die":
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		}
	}
	_, err = mpi.Recv(ctx, c, make([]int, 1), mpi.AnySource, 0)
	return err
}
