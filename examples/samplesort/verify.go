package main

import (
	"context"
	"errors"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// verify checks that after is, over all ranks, a sorted permutation of before.
// Every rank returns the same verdict.
func verify(ctx context.Context, c *mpi.Comm, before, after []uint64) error {
	var largest uint64
	if len(after) > 0 {
		largest = after[len(after)-1]
	}
	largestBelow, err := mpi.ExscanValue(ctx, c, largest, mpi.Max) // on any lower rank
	if err != nil {
		return err
	}
	var disorder uint64
	if !slices.IsSorted(after) || len(after) > 0 && after[0] < largestBelow {
		disorder = 1
	}

	// Keys only move, so the differences cancel out over all ranks.
	sums := []uint64{disorder, uint64(len(after) - len(before)), checksum(after) - checksum(before)}
	if err := mpi.Allreduce(ctx, c, sums, sums, mpi.Sum); err != nil {
		return err
	}
	switch {
	case sums[0] != 0:
		return errors.New("the keys are out of order")
	case sums[1] != 0 || sums[2] != 0:
		return errors.New("keys were lost or changed")
	}
	return nil
}

// checksum does not depend on the order of keys.
func checksum(keys []uint64) (sum uint64) {
	for _, key := range keys {
		key *= 0x9e3779b97f4a7c15
		sum += key ^ key>>29
	}
	return sum
}
