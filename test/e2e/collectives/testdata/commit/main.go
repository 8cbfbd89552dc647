// Command commit ends a job with an Agree in which rank 0, the coordinator, dissents and is
// killed: after the delay in its argument, or else by the first rank to have the answer.
// Each other rank closes its session at once, and prints its answer. All run on one host.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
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
	s, err := mpi.Init(ctx)
	check(err)
	c := s.World()
	pid := []int{os.Getpid()}
	check(mpi.Bcast(ctx, c, pid, 0))
	victim, err := os.FindProcess(pid[0])
	check(err)
	kill := func() { _ = victim.Signal(syscall.SIGKILL) } // it may be dead already
	check(c.Barrier(ctx))

	delay, notTimed := time.ParseDuration(os.Args[1])
	if notTimed == nil && c.Rank() == 0 {
		// Only when all have left the barrier, which a death would fail.
		for from := 1; from < c.Size(); from++ {
			_, err = mpi.Recv(ctx, c, []int{}, from, 0)
			check(err)
		}
		time.AfterFunc(delay, kill)
	} else if notTimed == nil {
		check(mpi.Send(ctx, c, []int{}, 0, 0))
	}

	ok, err := c.Agree(ctx, c.Rank() != 0)
	if c.Rank() == 0 {
		time.Sleep(time.Hour)
	}
	failed := errors.Is(err, mpi.ErrRankFailed)
	if !failed {
		check(err)
	}
	if notTimed != nil {
		kill()
	}
	check(s.Close(ctx))
	fmt.Printf("commit=%v failed=%v\n", ok, failed)
}
