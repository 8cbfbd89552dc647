// Command spawn starts three more copies of itself, and works with them, first
// through the parent link and then through one made by Accept and Connect. Its
// argument may name something that goes wrong.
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
	link, err := c.Parent()
	if err != nil {
		return err
	}
	role, meet, mode := os.Getenv("ROLE"), c.Connect, os.Args[1]
	if link == nil {
		role, meet = "parent", c.Accept
		programs := []mpi.Program{
			{Path: os.Args[0], Args: os.Args[1:], Env: []string{"ROLE=elder"}, Ranks: 1},
			{Path: os.Args[0], Args: os.Args[1:], Env: []string{"ROLE=younger"}, Ranks: 2},
		}
		if mode == "missing" {
			programs[1].Path = "/no/such/program"
		}
		link, err = c.Spawn(ctx, programs)
		if err != nil {
			return err
		}
	}
	if mode == "killed" && role == "elder" {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	roles, err := mpi.AppendAllgather(ctx, link.Merged(), nil, fmt.Appendf(nil, "%s%d ", role, c.Rank()))
	if err != nil {
		return err
	}
	second, err := meet(ctx, "port")
	if err != nil {
		return err
	}
	// Long enough for a rendezvous between the jobs.
	own, theirs := make([]int, 1<<16), make([]int, 1<<16)
	own[len(own)-1] = c.Rank() + 1
	if err := mpi.Reduce(ctx, second.Local(), own, own, mpi.Sum, 0); err != nil {
		return err
	}
	if err := mpi.BcastAcross(ctx, second, theirs, own); err != nil {
		return err
	}
	fmt.Printf("%s%d sees %sand the sum %d\n", role, c.Rank(), roles, theirs[len(theirs)-1])
	return link.Close(ctx)
}
