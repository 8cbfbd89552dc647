// Command gopool fills the universe with copies of itself, on the hosts that its arguments name, and prints where they ran.
// If SHOW names a variable, it prints each rank's value of that instead.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func main() { mpi.Main(run) }

func run(ctx context.Context, c *mpi.Comm) error {
	link, err := c.Parent()
	if err != nil {
		return err
	}
	isParent := link == nil
	if isParent {
		link, err = c.Spawn(ctx, []mpi.Program{{Path: os.Args[0], Ranks: c.UniverseSize() - c.Size(), Hosts: os.Args[1:]}})
		if err != nil {
			return err
		}
	}
	host, _ := os.Hostname()
	if name := os.Getenv("SHOW"); name != "" {
		host = "[" + os.Getenv(name) + "]"
	}
	hosts, err := mpi.AppendAllgather(ctx, link.Merged(), nil, []byte(" "+host))
	if err != nil {
		return err
	}
	if isParent && c.Rank() == 0 {
		fmt.Printf("universe %d:%s\n", c.UniverseSize(), hosts)
	}
	return link.Close(ctx)
}
