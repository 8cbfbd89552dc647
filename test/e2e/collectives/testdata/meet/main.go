// Command meet joins another job by Accept or Connect, as its first argument
// says, and exchanges a value with every rank of both. With a second argument,
// its last rank dies first.
package main

import (
	"context"
	"fmt"
	"os"
	"syscall"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func main() { mpi.Main(run) }

func run(ctx context.Context, c *mpi.Comm) error {
	meet := c.Connect
	if os.Args[1] == "accept" {
		meet = c.Accept
	}
	link, err := meet(ctx, "port")
	if err != nil {
		return err
	}
	both := link.Merged()
	v := make([]int, both.Size())
	for i := range v {
		v[i] = 10*both.Rank() + i
	}
	if err := mpi.Alltoall(ctx, both, v, v); err != nil {
		return err
	}
	if len(os.Args) > 2 && c.Rank() == c.Size()-1 {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	if err := both.Barrier(ctx); err != nil {
		return err
	}
	if c.Rank() == 0 {
		fmt.Println(v)
	}
	return link.Close(ctx)
}
