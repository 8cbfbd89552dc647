// Gorank is an MPI program whose last rank misbehaves on request while the others
// wait in Allreduce. Each rank prints "ready", and rank 0 "finished" at the end.
//
//	report       in place of "ready", say who this rank is and who shares its node
//	loop ROUNDS  check that many sums, a millisecond apart
//	wait FILE    the last rank waits for the file to exist
//	exit CODE    the last rank exits without finalizing
//	abort CODE   the last rank aborts, once the file named next exists, if there is one
//	killed       the last rank gets SIGKILL
//	spawn        start one more rank, which outlives these and prints its CPUs and limits
//	hog          the last rank fills 2 GiB
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func main() {
	flag.Parse()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	go func() {
		for range signals {
			fmt.Println("signalled")
		}
	}()
	mpi.Main(run)
}

func run(ctx context.Context, c *mpi.Comm) error {
	mode := flag.Arg(0)
	number, _ := strconv.Atoi(flag.Arg(1))
	if err := checkSum(ctx, c, 0); err != nil {
		return err
	}
	if mode == "spawn" {
		return spawn(ctx, c)
	}
	if mode != "report" {
		fmt.Println("ready", c.Rank())
	} else if err := report(ctx, c); err != nil {
		return err
	}
	for round := 1; mode == "loop" && round <= number; round++ {
		if err := checkSum(ctx, c, round); err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
	if c.Rank() == c.Size()-1 {
		misbehave(c, mode, number)
	}
	if err := checkSum(ctx, c, 1); err != nil {
		return err
	}
	if c.Rank() == 0 {
		fmt.Println("finished with", c.Size())
	}
	return nil
}

func checkSum(ctx context.Context, c *mpi.Comm, round int) error {
	n := c.Size()
	sum, err := mpi.AllreduceValue(ctx, c, c.Rank()+round, mpi.Sum)
	if err == nil && sum != n*(n-1)/2+n*round {
		fmt.Println("WRONG sum", sum)
		os.Exit(3)
	}
	return err
}

func report(ctx context.Context, c *mpi.Comm) error {
	node, err := c.SplitNode(ctx)
	if err != nil {
		return err
	}
	rank, size := c.Rank(), c.Size()
	members, left := make([]int, node.Size()), []int{-1}
	if err := mpi.Allgather(ctx, node, members, []int{rank}); err != nil {
		return err
	}
	if _, err := mpi.SendRecv(ctx, c, []int{rank}, (rank+1)%size, 0, left, (rank+size-1)%size, 0); err != nil {
		return err
	}
	fmt.Printf("rank %d of %d is task %s on %s after %d with %v\n",
		rank, size, os.Getenv("SLURM_PROCID"), os.Getenv("SLURMD_NODENAME"), left[0], members)
	return nil
}

func spawn(ctx context.Context, c *mpi.Comm) error {
	if flag.Arg(1) != "child" {
		_, err := c.Spawn(ctx, []mpi.Program{{Path: os.Args[0], Args: []string{"spawn", "child"}, Ranks: 1}})
		return err
	}
	time.Sleep(2500 * time.Millisecond) // longer than slurmstepd waits for gompid
	for _, file := range []string{"/proc/self/status", "/proc/self/limits"} {
		text, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		fmt.Printf("%s", text)
	}
	return nil
}

func await(file string) {
	for syscall.Access(file, 0) != nil {
		time.Sleep(10 * time.Millisecond)
	}
}

var hoard [][]byte

func misbehave(c *mpi.Comm, mode string, number int) {
	switch mode {
	case "wait":
		await(flag.Arg(1))
	case "exit":
		os.Exit(number)
	case "abort":
		if flag.NArg() > 2 {
			await(flag.Arg(2))
		}
		c.Abort(number, errors.New("told to"))
	case "killed":
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	case "hog":
		for range 2048 {
			hoard = append(hoard, bytes.Repeat([]byte{1}, 1<<20))
		}
	}
}
