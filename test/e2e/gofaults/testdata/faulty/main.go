// Faulty makes the mistake that its argument names, on the last of four ranks.
// With a second argument of "init" it uses mpi.Init and ignores what Close returns.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"syscall"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

const last = 3

func main() {
	if os.Args[1] == "expect" {
		mpi.Main(run, mpi.ExpectErrors(mpi.ErrTruncated))
	}
	if len(os.Args) < 3 {
		mpi.Main(run)
	}
	ctx := context.Background()
	s, err := mpi.Init(ctx)
	if err == nil {
		err = run(ctx, s.World())
	}
	if err != nil {
		log.Fatal(err)
	}
	_ = s.Close(ctx)
}

func run(ctx context.Context, c *mpi.Comm) error {
	switch name := os.Args[1]; name {
	case "truncate", "truncate-long", "type", "ignore", "ignore-and-hang", "ignore-and-abort-zero", "inspect", "expect", "never-wait":
		return misfit(ctx, c, name)
	case "nil-comm":
		if c.Rank() == last {
			_ = (*mpi.Comm)(nil).Barrier(ctx)
		}
		return nil
	case "finished", "finished-ignored", "finished-send", "finished-any", "finished-waitany", "finished-plan":
		return waitInVain(ctx, c, name)
	}
	if err := c.Barrier(ctx); err != nil {
		return err
	}
	if c.Rank() == last {
		if err := end(c); err != nil {
			return err
		}
	}
	_, err := mpi.Recv(ctx, c, []int{0}, last, 0)
	return err
}

func misfit(ctx context.Context, c *mpi.Comm, name string) error {
	n := 8
	if name == "truncate-long" {
		n = 1 << 20
	}
	if c.Rank() == 0 {
		return errors.Join(mpi.Send(ctx, c, make([]int64, n), last, 7), mpi.Send(ctx, c, []int{0}, last, 8))
	}
	if c.Rank() != last {
		return nil
	}
	if name == "never-wait" {
		mpi.Irecv(c, make([]int64, n/2), 0, 7)
		_, err := mpi.Recv(ctx, c, []int{0}, 0, 8)
		return err
	}
	if name == "type" {
		_, err := mpi.Recv(ctx, c, make([]float64, n), 0, 7)
		return err
	}
	_, err := mpi.Recv(ctx, c, make([]int64, n/2), 0, 7)
	switch name {
	case "ignore":
		return nil
	case "ignore-and-hang":
		_, err = mpi.Recv(ctx, c, make([]int64, n), last, 0)
	case "ignore-and-abort-zero":
		c.Abort(0, nil)
	case "inspect", "expect":
		if errors.Is(err, mpi.ErrTruncated) {
			fmt.Println("handled")
			return nil
		}
	}
	return fmt.Errorf("read the header: %w", err)
}

func waitInVain(ctx context.Context, c *mpi.Comm, name string) (err error) {
	switch {
	case c.Rank() != 0:
	case name == "finished-send":
		err = mpi.Send(ctx, c, make([]byte, 1<<20), last, 7)
	case name == "finished-any":
		_, err = mpi.Recv(ctx, c, []int{0}, mpi.AnySource, 7)
	case name == "finished-waitany":
		_, _, err = mpi.WaitAny(ctx, []mpi.Request{mpi.Irecv(c, []int{0}, mpi.AnySource, 7)})
	case name == "finished-plan":
		plan := c.NewPlan()
		plan.Recv(mpi.Slice([]int{0}), mpi.AnySource, 7)
		err = plan.Run(ctx)
	default:
		_, err = mpi.Recv(ctx, c, []int{0}, last, 7)
	}
	if name == "finished-ignored" {
		return nil
	}
	return err
}

func end(c *mpi.Comm) error {
	switch os.Args[1] {
	case "error":
		return errors.New("no input file\nsecond line")
	case "panic":
		var grid []int
		grid[c.Rank()]++
	case "panic-elsewhere":
		go func() { panic("in a helper") }()
	case "goexit":
		runtime.Goexit()
	case "abort":
		c.Abort(42, errors.New("diverged"))
	case "abort-zero":
		c.Abort(0, nil)
	case "exit":
		os.Exit(0)
	case "kill":
		return syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	return nil
}
