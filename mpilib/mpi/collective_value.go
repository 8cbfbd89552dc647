package mpi

import (
	"context"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// BcastValue returns root's v on every rank. It is [Bcast] for a single value,
// and matches a Bcast of one element.
func BcastValue[T any](ctx context.Context, c *Comm, v T, root int) (T, error) {
	return runOnValue(ctx, describe[T](new(collective), c, signature.Bcast, nil, nil).root(root), v)
}

// AllreduceValue is [Allreduce] for a single value, and matches an Allreduce of one element.
func AllreduceValue[T any](ctx context.Context, c *Comm, v T, op Op[T]) (T, error) {
	return runOnValue(ctx, describe[T](new(collective), c, signature.Allreduce, nil, nil).op(kernelOf(op)), v)
}

// ExscanValue returns the combination of the v of all lower ranks. With [Sum] and
// a count, that is where this rank's part starts. Rank 0 gets the zero value,
// whatever op is. It is [Exscan] for a single value, and matches an Exscan of one element.
func ExscanValue[T any](ctx context.Context, c *Comm, v T, op Op[T]) (T, error) {
	below, err := runOnValue(ctx, describe[T](new(collective), c, signature.Exscan, nil, nil).op(kernelOf(op)), v)
	if err != nil || c.Rank() == 0 {
		var zero T
		return zero, err
	}
	return below, nil
}

// runOnValue runs k in place on v, and returns the result, or the zero value with an error.
func runOnValue[T any](ctx context.Context, k *collective, v T) (T, error) {
	k.setLength(1)
	var zero T
	if err := k.refusal(); err != nil {
		return zero, err
	}
	if err := k.c.core().CollectiveOnValue(ctx, &k.Call, datatype.BytesOf(unsafe.Slice(&v, 1))); err != nil {
		return zero, k.result(err)
	}
	return v, nil
}
