// Command survive kills the ranks in its arguments, one every ten steps of a
// loop of collectives. The rest shrink the communicator and finish.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"syscall"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func main() {
	ctx := context.Background()
	s, err := mpi.Init(ctx)
	if err != nil {
		log.Fatal(err)
	}
	if err := run(ctx, s.World()); err != nil {
		s.World().Abort(3, err)
	}
	if err := s.Close(ctx); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, world *mpi.Comm) error {
	c, diesAt := world, 10*(1+slices.Index(os.Args[1:], strconv.Itoa(world.Rank())))
	var members []int
	for step := 1; step <= 10*len(os.Args); {
		if step == diesAt {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		}
		var err error
		members, err = mpi.AppendAllgather(ctx, c, nil, []int{world.Rank()})
		if errors.Is(err, mpi.ErrRankFailed) {
			c.Revoke()
		} else if err != nil && !errors.Is(err, mpi.ErrRevoked) {
			return err
		}
		ok, err := c.Agree(ctx, err == nil)
		if ok && err == nil {
			step++
			continue
		}
		c, err = c.Shrink(ctx)
		if err != nil {
			return err
		}
	}
	fmt.Println("survivors", members)
	return nil
}
