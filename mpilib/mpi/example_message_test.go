package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// A whole program. Run it with gompi run -n 4, or with srun --mpi=gompi.
func ExampleMain() {
	mpi.Main(func(ctx context.Context, c *mpi.Comm) error {
		sum, err := mpi.AllreduceValue(ctx, c, c.Rank(), mpi.Sum)
		if err == nil && c.Rank() == 0 {
			fmt.Println("the ranks add up to", sum)
		}
		return err
	})
}

// A token goes down the line of ranks, and each adds one. The ends need no case
// of their own, because NoRank is a peer that does nothing.
func ExampleSend() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		from, to := c.Rank()-1, c.Rank()+1
		if from < 0 {
			from = mpi.NoRank
		}
		if to == c.Size() {
			to = mpi.NoRank
		}
		token := []int{0}
		if _, err := mpi.Recv(ctx, c, token, from, 0); err != nil {
			return err
		}
		token[0]++
		fmt.Println("rank", c.Rank(), "has token", token[0])
		return mpi.Send(ctx, c, token, to, 0)
	})
	// Output: rank 0 has token 1
}

// A receive that nothing has matched can be given up at no cost.
func ExampleRecv_timeout() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		ctx, cancel := context.WithTimeout(ctx, time.Millisecond)
		defer cancel()
		_, err := mpi.Recv(ctx, c, make([]byte, 80), mpi.AnySource, mpi.AnyTag)
		if errors.Is(err, context.DeadlineExceeded) {
			fmt.Println("no news")
			return nil
		}
		return err
	})
	// Output: no news
}

// Each rank sends to the next, and receives however much the previous one sent.
func ExampleAppendRecv() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		send := mpi.Isend(c, []float64{1.5, 2.5}, (c.Rank()+1)%c.Size(), 7)
		got, status, err := mpi.AppendRecv[float64](ctx, c, nil, mpi.AnySource, mpi.AnyTag)
		fmt.Println(got, "from rank", status.Source, "with tag", status.Tag)
		return errors.Join(err, mpi.WaitAll(ctx, send))
	})
	// Output: [1.5 2.5] from rank 0 with tag 7
}

// The tag says what type a message holds, and no other goroutine can take the
// message between the look and the receive.
func ExampleComm_Claim() {
	const textTag = 1
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		send := mpi.Isend(c, []byte("hello"), c.Rank(), textTag)
		message, err := c.Claim(ctx, mpi.AnySource, mpi.AnyTag)
		if err != nil {
			return err
		}
		if status := message.Status(); status.Tag == textTag {
			text := make([]byte, status.Count)
			_, err = message.Recv(ctx, mpi.Slice(text))
			fmt.Printf("%s\n", text)
		}
		return errors.Join(err, mpi.WaitAll(ctx, send))
	})
	// Output: hello
}

// The last column of a 2 by 3 grid goes to the next rank's first, at every step.
func ExamplePlan() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		grid := []int{
			0, 1, 2,
			0, 3, 4,
		}
		plan := c.NewPlan()
		plan.Send(mpi.Strided(grid[2:], 2, 1, 3), (c.Rank()+1)%c.Size(), 0)
		plan.Recv(mpi.Strided(grid, 2, 1, 3), (c.Rank()+c.Size()-1)%c.Size(), 0)
		for range 2 {
			if err := plan.Run(ctx); err != nil {
				return err
			}
			fmt.Println(grid)
			grid[2] += 10
		}
		return plan.Close()
	})
	// Output:
	// [2 1 2 4 3 4]
	// [12 1 12 4 3 4]
}

// Each part of a message leaves as soon as it has been computed.
func ExamplePlan_SendParts() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		out, in := make([]int, 4), make([]int, 4)
		plan := c.NewPlan()
		parts := plan.SendParts(mpi.Slice(out), len(out), (c.Rank()+1)%c.Size(), 0)
		plan.RecvParts(mpi.Slice(in), 1, (c.Rank()+c.Size()-1)%c.Size(), 0)
		run := plan.Start()
		for i := range out {
			out[i] = i * i
			if err := parts.MarkReady(i); err != nil {
				return err
			}
		}
		_, err := run.Wait(ctx)
		fmt.Println(in)
		return err
	})
	// Output: [0 1 4 9]
}
