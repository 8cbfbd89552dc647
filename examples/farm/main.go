// Farm counts primes with a boss and workers, and finishes correctly however
// many of them die, the boss included, as long as one rank is left.
//
// A rank that meets a failure revokes the communicator, which fetches the others
// out of whatever they wait in. The survivors agree that the attempt has failed,
// shrink to a new communicator, pool their results and deal out the rest.
//
//	gompi run -n 4 ./farm -kill 2
//
// The launcher still reports the killed rank, in its exit status too.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func main() {
	tasks := flag.Uint("tasks", 100, "ranges of numbers to count primes in")
	victim := flag.Int("kill", -1, "this `rank` kills itself in its first task")
	flag.Parse()

	// Unlike mpi.Main, Init lets a job outlive its ranks.
	ctx := context.Background()
	session, err := mpi.Init(ctx)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	world := session.World()
	f := newFarm(int(*tasks), func() {
		if world.Rank() == *victim {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		}
	})
	err = f.run(ctx, world, os.Stdout)
	if err == nil {
		err = session.Close(ctx)
	}
	if err != nil {
		world.Abort(1, err)
	}
}

// A farm is what one rank knows of the work.
type farm struct {
	counts []int  // of the primes in each task's range, or unknown
	hazard func() // called in the middle of each task
}

const (
	unknown = -1 // below every count, so that Max pools results
	noTask  = -1
	tag     = 0
)

func newFarm(tasks int, hazard func()) *farm {
	return &farm{slices.Repeat([]int{unknown}, tasks), hazard}
}

func (f *farm) run(ctx context.Context, world *mpi.Comm, out io.Writer) error {
	c := world
	for {
		err := f.attempt(ctx, c)
		if errors.Is(err, mpi.ErrRankFailed) || errors.Is(err, mpi.ErrRevoked) {
			c.Revoke()
		} else if err != nil {
			return err
		}
		// Some ranks may have got through, so none can decide by itself.
		finished, err := c.Agree(ctx, err == nil)
		if err == nil && finished {
			break
		} else if err != nil && !errors.Is(err, mpi.ErrRankFailed) {
			return err
		}
		c, err = c.Shrink(ctx)
		if err != nil {
			return err
		}
	}

	if !slices.Equal(f.counts, countBySieve(len(f.counts))) {
		return errors.New("the counts differ from the sieve's")
	}
	if c.Rank() != 0 {
		return nil
	}
	total := 0
	for _, count := range f.counts {
		total += count
	}
	_, err := fmt.Fprintf(out, "farm: %d primes below %d, as the sieve says; %d of %d ranks finished\n",
		total, len(f.counts)*rangeSize, c.Size(), world.Size())
	return err
}

// attempt does every task whose result no rank of c has.
func (f *farm) attempt(ctx context.Context, c *mpi.Comm) error {
	err := f.pool(ctx, c)
	if err == nil && c.Rank() == 0 {
		err = f.boss(ctx, c)
	} else if err == nil {
		err = f.work(ctx, c)
	}
	if err != nil {
		return err
	}
	return f.pool(ctx, c)
}

// pool works on a copy, because a collective that fails leaves its result undefined.
func (f *farm) pool(ctx context.Context, c *mpi.Comm) error {
	pooled := make([]int, len(f.counts))
	err := mpi.Allreduce(ctx, c, pooled, f.counts, mpi.Max)
	if err == nil {
		f.counts = pooled
	}
	return err
}

type result struct{ Task, Count int }

func (f *farm) boss(ctx context.Context, c *mpi.Comm) error {
	var todo []int
	for task, count := range f.counts {
		if count == unknown && c.Size() == 1 {
			f.counts[task] = countPrimes(task) // nobody is left to ask
		} else if count == unknown {
			todo = append(todo, task)
		}
	}
	busy := 0
	assign := func(worker int) error {
		task := noTask
		if len(todo) > 0 {
			task, todo, busy = todo[0], todo[1:], busy+1
		}
		return mpi.Send(ctx, c, []int{task}, worker, tag)
	}

	for worker := 1; worker < c.Size(); worker++ {
		if err := assign(worker); err != nil {
			return err
		}
	}
	for done := make([]result, 1); busy > 0; busy-- {
		status, err := mpi.Recv(ctx, c, done, mpi.AnySource, tag)
		if err != nil {
			return err
		}
		f.hazard()
		f.counts[done[0].Task] = done[0].Count
		if err := assign(status.Source); err != nil {
			return err
		}
	}
	return nil
}

func (f *farm) work(ctx context.Context, c *mpi.Comm) error {
	for order := make([]int, 1); ; {
		if _, err := mpi.Recv(ctx, c, order, 0, tag); err != nil || order[0] == noTask {
			return err
		}
		f.hazard()
		task := order[0]
		f.counts[task] = countPrimes(task) // kept here too, in case the boss dies
		if err := mpi.Send(ctx, c, []result{{task, f.counts[task]}}, 0, tag); err != nil {
			return err
		}
	}
}
