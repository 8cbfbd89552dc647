// Command disagree has rank 2 depart from the others in the way that its argument names.
package main

import (
	"context"
	"os"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func main() {
	if os.Args[1] != "ignored" {
		mpi.Main(run)
	}
	// This program looks at no error at all.
	ctx := context.Background()
	s, _ := mpi.Init(ctx)
	_ = run(ctx, s.World())
	_ = s.Close(ctx)
}

func run(ctx context.Context, c *mpi.Comm) error {
	if err := c.Barrier(ctx); err != nil {
		return err
	}
	odd, v := c.Rank() == 2, make([]float64, 4)
	switch mode := os.Args[1]; {
	case mode == "kind" && odd:
		return mpi.Bcast(ctx, c, v, 0)
	case (mode == "length" || mode == "ignored") && odd:
		v = make([]float64, 1<<20)
	case mode == "type" && odd:
		return mpi.Allreduce(ctx, c, make([]int64, 4), make([]int64, 4), mpi.Sum)
	case mode == "operator" && odd:
		return mpi.Allreduce(ctx, c, v, v, mpi.Max)
	case mode == "skip" && odd:
		return nil
	case mode == "root" && odd:
		return mpi.Reduce(ctx, c, v, v, mpi.Sum, 1)
	case mode == "root":
		return mpi.Reduce(ctx, c, v, v, mpi.Sum, 0)
	case mode == "all-roots":
		return mpi.Bcast(ctx, c, v, c.Rank())
	case mode == "all-roots-then-compute":
		err := mpi.Bcast(ctx, c, v, c.Rank())
		time.Sleep(time.Hour)
		return err
	case mode == "skip-unnoticed" && !odd:
		return mpi.Bcast(ctx, c, v, 0)
	case mode == "skip-unnoticed":
		return nil
	case mode == "closed":
		rows, err := c.Dup(ctx, mpi.Named("rows"))
		if err == nil {
			err = mpi.Bcast(ctx, rows, v, c.Rank())
		}
		if err != nil {
			return err
		}
		return rows.Close(ctx)
	case mode == "counts":
		return mpi.Gatherv(ctx, c, v, make([]float64, 1+c.Rank()/2*(1-c.Rank()%2)), []int{1, 1, 1, 1}, 0)
	case mode == "merely-slow" && odd:
		time.Sleep(2 * time.Second)
	}
	return mpi.Allreduce(ctx, c, v, v, mpi.Sum)
}
