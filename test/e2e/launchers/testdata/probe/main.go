// Probe reports what a rank learned from its launcher. An argument makes it misbehave first.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func main() { mpi.Main(run) }

func run(ctx context.Context, c *mpi.Comm) error {
	if len(os.Args) > 1 && os.Args[1] == "late" {
		return waitInVain(ctx, c)
	}
	if len(os.Args) > 1 {
		if err := c.Barrier(ctx); err != nil {
			return err
		}
		if err := act(ctx, c, os.Args[1]); err != nil {
			return err
		}
	}
	node, err := c.SplitNode(ctx)
	if err != nil {
		return err
	}
	neighbours, err := mpi.AppendAllgather(ctx, node, nil, []int{c.Rank()})
	if err != nil {
		return err
	}
	size, err := mpi.AllreduceValue(ctx, c, 1, mpi.Sum)
	if err != nil {
		return err
	}
	fmt.Printf("rank %d of %d shares a node with %s\n", c.Rank(), size, strings.Trim(fmt.Sprint(neighbours), "[]"))
	return nil
}

func act(ctx context.Context, c *mpi.Comm, action string) error {
	switch {
	case action == "abort" && c.Rank() == 1:
		c.Abort(42, errors.New("on purpose"))
	case action == "vanish" && c.Rank() == 1:
		os.Exit(0)
	case action == "child" || action == "bare-child" || action == "helper":
		child := exec.CommandContext(ctx, os.Args[0])
		if action == "helper" { // behind the script in the next argument
			child = exec.CommandContext(ctx, "bash", "-c", os.Args[2], os.Args[0])
		}
		if action == "bare-child" {
			child.Env = []string{}
		}
		child.Stderr = os.Stderr
		if out, err := child.Output(); err != nil || string(out) != "rank 0 of 1 shares a node with 0\n" {
			return fmt.Errorf("the child printed %q: %v", out, err)
		}
	case action == "hold":
		fmt.Println("holding")
		time.Sleep(time.Hour)
	case action == "init":
		if _, err := mpi.Init(ctx); err == nil || !strings.Contains(err.Error(), "already a rank") {
			return fmt.Errorf("a second Init gave %v", err)
		}
	default:
		fmt.Println("waiting")
		_, err := mpi.Recv(ctx, c, []byte{0}, mpi.AnySource, 0)
		return err
	}
	return nil
}

// waitInVain makes rank 0 answer its first connection while it is finalizing.
func waitInVain(ctx context.Context, c *mpi.Comm) error {
	if c.Rank() != 1 {
		return nil
	}
	_, err := mpi.Recv(ctx, c, []byte{0}, 0, 0)
	return err
}
