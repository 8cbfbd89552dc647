package core

import (
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
	"github.com/gompi-hpc/gompi/mpilib/internal/rma"
)

// The shared pointer is a number in rank 0's memory, whose unit is the binding's.
// So it needs neither a second file nor the file system's locks.

const pointerSize = 8

// AdvanceShared adds n to the shared pointer, and returns what it was. No other rank need make a call.
func (h *FileHandle) AdvanceShared(ctx context.Context, op string, n int64) (int64, error) {
	previous := make([]int64, 1)
	err := h.shared.Do(ctx, &rma.Transfer{
		Name: op, Target: 0, Place: datatype.Bytes(pointerSize),
		Action: rma.Combine, Op: reduce.Builtin(reduce.Sum, reduce.Numbers(datatype.Int64)), Atomic: true, Unit: pointerSize,
		Operand: *bufferOf([]int64{n}), Fetch: true, Result: *bufferOf(previous),
	})
	return previous[0], err
}

// SeekShared is collective. Once all ranks have called it, rank 0 sets the shared pointer to what
// seek makes of it. All get what it was. They must pass the same arguments, from which seek was made.
func (h *FileHandle) SeekShared(ctx context.Context, op string, arguments []int, seek func(int64) (int64, error), mistake error) (int64, error) {
	if err := h.agree(ctx, op, mistake, uniform{"the offset or whence", hashOf(arguments)}); err != nil {
		return 0, err
	}
	return h.onFirstRank(ctx, op, func() (int64, error) {
		current, err := h.AdvanceShared(ctx, op, 0)
		if err != nil {
			return 0, err
		}
		wanted, err := seek(current)
		if err != nil {
			return 0, err
		}
		return h.AdvanceShared(ctx, op, wanted-current)
	})
}

// AdvanceInOrder is collective. It is as if each rank called AdvanceShared, in the order of their ranks.
func (h *FileHandle) AdvanceInOrder(ctx context.Context, n int64, mistake error) (int64, error) {
	const op = "File_ordered"
	if err := h.agree(ctx, op, mistake); err != nil {
		return 0, err
	}
	all, err := allgather(ctx, h.file.c, []int64{n})
	if err != nil {
		return 0, err
	}
	start, err := h.onFirstRank(ctx, op, func() (int64, error) { return h.AdvanceShared(ctx, op, sumOf(all)) })
	return start + sumOf(all[:h.file.c.Rank()]), err
}

func sumOf(values []int64) (sum int64) {
	for _, value := range values {
		sum += value
	}
	return sum
}
