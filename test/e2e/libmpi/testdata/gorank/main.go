// Command gorank makes the calls of mixed.c, as the Go ranks of a job of four.
package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func main() {
	mpi.Main(func(ctx context.Context, c *mpi.Comm) error {
		rank, size := c.Rank(), c.Size()
		previous := (rank + size - 1) % size
		got := make([]float64, 1)
		if _, err := mpi.SendRecv(ctx, c, []float64{float64(rank)}, (rank+1)%size, 3, got, previous, 3); err != nil {
			return err
		}
		half, err := c.Split(ctx, rank%2, 0)
		if err != nil {
			return err
		}
		sum, err := mpi.AllreduceValue(ctx, half, float64(rank), mpi.Sum)
		if err != nil {
			return err
		}
		if got[0] != float64(previous) || sum != float64(2+2*(rank%2)) {
			return fmt.Errorf("received %v, and the sum is %v", got[0], sum)
		}
		return errors.Join(moveData(ctx, c), findPlaces(ctx, c), c.Barrier(ctx))
	})
}

func moveData(ctx context.Context, c *mpi.Comm) (err error) {
	rank := c.Rank()
	counts, ones := []int{1, 0, 2, 1}, []int{1, 1, 1, 1}
	ranks, uneven := []float64{0, 1, 2, 3}, []float64{0, 2, 2, 3}
	own, got := slices.Repeat(ranks[rank:rank+1], 4), make([]float64, 4)
	want := func(callErr error, values []float64) {
		if callErr == nil && !slices.Equal(got[:len(values)], values) {
			callErr = fmt.Errorf("got %v, want %v", got, values)
		}
		err = errors.Join(err, callErr)
		copy(got, own)
	}
	for root := range 2 {
		gathered := 0
		if rank == root {
			gathered = 4
		}
		copy(got, own)
		want(mpi.Bcast(ctx, c, got[:1], root), ranks[root:root+1])
		want(mpi.Gatherv(ctx, c, got, own[:counts[rank]], counts, root), uneven[:gathered])
		want(mpi.Gather(ctx, c, got, own[:1], root), ranks[:gathered])
		clear(got)
		want(mpi.Scatterv(ctx, c, got[:counts[rank]], uneven, counts, root), own[:counts[rank]])
		clear(got)
		want(mpi.Scatter(ctx, c, got[:1], ranks, root), own[:1])
	}
	want(mpi.Allgather(ctx, c, got, own[:1]), ranks)
	want(mpi.Allgatherv(ctx, c, got, own[:counts[rank]], counts), uneven)
	want(mpi.Alltoall(ctx, c, got, own), ranks)
	want(mpi.Alltoallv(ctx, c, got, own, ones, ones), ranks)
	return err
}

func findPlaces(ctx context.Context, c *mpi.Comm) error {
	rank := c.Rank()
	least, err := mpi.AllreduceValue(ctx, c, mpi.Loc[float64]{Value: float64(rank / 2), Index: rank - 2}, mpi.MinLoc)
	if err != nil {
		return err
	}
	greatest, err := mpi.AllreduceValue(ctx, c, mpi.Loc[int32]{Value: int32(rank / 2), Index: rank - 3}, mpi.MaxLoc)
	if err == nil && (least != mpi.Loc[float64]{Index: -2} || greatest != mpi.Loc[int32]{Value: 1, Index: -1}) {
		return fmt.Errorf("the least is %v, and the greatest %v", least, greatest)
	}
	return err
}
