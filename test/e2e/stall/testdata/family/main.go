// Family FILE: the ranks spawn one more. Each process prints its role and pid, and waits for FILE to exist.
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
	role := os.Getenv("ROLE")
	if role == "" {
		role = "rank"
		if _, err := c.Spawn(ctx, []mpi.Program{{Path: os.Args[0], Args: os.Args[1:], Env: []string{"ROLE=spawned"}, Ranks: 1}}); err != nil {
			return err
		}
	} else if _, err := c.Parent(); err != nil {
		return err
	}
	fmt.Println("started", role, os.Getpid())
	for _, err := os.Stat(os.Args[1]); err != nil; _, err = os.Stat(os.Args[1]) {
		time.Sleep(50 * time.Millisecond)
	}
	return nil
}
