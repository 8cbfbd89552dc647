// Recover repeats a collective until it fails, then shrinks the communicator, and
// prints its new size.
// With "accept" or "connect" as its argument, it works on the merger of two jobs.
// The rank of that communicator which VICTIM names is killed after ten steps.
// With "spawn", it shrinks the merger with four new ranks, which only close their sessions.
// With EXPECT set, a broken link does not end the job.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	ctx := context.Background()
	var options []mpi.Option
	if os.Getenv("EXPECT") != "" {
		options = append(options, mpi.ExpectErrors(mpi.ErrRankFailed))
	}
	s, err := mpi.Init(ctx, options...)
	check(err)
	c := s.World()
	switch {
	case len(os.Args) == 1:
		work(ctx, c)
	case os.Args[1] == "leave":
		check(s.Close(ctx))
		check(os.WriteFile(fmt.Sprint("closed.", c.Rank()), nil, 0o644))
		return
	case os.Args[1] == "spawn":
		c = outliveSpawned(ctx, c)
	default:
		meet := c.Connect
		if os.Args[1] == "accept" {
			meet = c.Accept
		}
		link, err := meet(ctx, "port")
		check(err)
		c = link.Merged()
		work(ctx, c)
	}
	c, err = c.Shrink(ctx)
	if err == nil {
		fmt.Println("survivors:", c.Size())
	} else if errors.Is(err, mpi.ErrRevoked) && !errors.Is(err, mpi.ErrRankFailed) {
		fmt.Println("no answer") // and goes on, as a careless program would
	}
	check(s.Close(ctx))
}

func work(ctx context.Context, c *mpi.Comm) {
	blocks := make([]int, c.Size()<<10) // long enough to go straight to each rank
	for step, ok := 0, true; ok; step++ {
		if step == 10 && os.Getenv("VICTIM") == fmt.Sprint(c.Rank()) {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		}
		err := mpi.Alltoall(ctx, c, blocks, blocks)
		if err != nil {
			c.Revoke()
		}
		ok, _ = c.Agree(ctx, err == nil)
		if step == 0 {
			fmt.Println("ready")
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// outliveSpawned returns the merger with a job that has gone without ever having a link to this one.
func outliveSpawned(ctx context.Context, c *mpi.Comm) *mpi.Comm {
	const ranks = 4
	link, err := c.Spawn(ctx, []mpi.Program{{Path: os.Args[0], Args: []string{"leave"}, Ranks: ranks}})
	check(err)
	for {
		closed, err := filepath.Glob("closed.*")
		check(err)
		if len(closed) == ranks {
			return link.Merged()
		}
		time.Sleep(10 * time.Millisecond)
	}
}
