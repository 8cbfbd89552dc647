// Branch reads a file on each node. A rank that lacks it does what its argument
// says, while the others go into Alltoall.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func main() { mpi.Main(run) }

func run(ctx context.Context, c *mpi.Comm) error {
	if err := c.Barrier(ctx); err != nil {
		return err
	}
	fmt.Println("started")
	input, fallback := os.Args[1], os.Args[2]
	if _, err := os.Stat(input); err != nil && fallback == "recv" {
		_, err := mpi.Recv(ctx, c, []int{0}, 0, 7) // line: recv
		return err
	}
	for _, err := os.Stat(input); err != nil; _, err = os.Stat(input) {
		time.Sleep(200 * time.Millisecond) // line: poll
	}
	return mpi.Alltoall(ctx, c, make([]int, c.Size()), make([]int, c.Size())) // line: alltoall
}
