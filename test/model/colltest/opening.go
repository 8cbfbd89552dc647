package colltest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// openingCalls is more than a new communicator makes before it changes algorithm.
const openingCalls = 6

// Opening checks the first short calls on new duplicates of c, which use
// algorithms of their own, and the change to the later ones.
func Opening(ctx context.Context, c *mpi.Comm, seed uint64) error {
	r := rand.New(rand.NewPCG(seed, uint64(c.Size())))
	for _, name := range []string{"Barrier", "Bcast", "Reduce", "Allreduce", "Allgather"} {
		err := onDuplicate(ctx, c, func(d *mpi.Comm) error {
			return Draw(r, name, d.Size(), 256).Run(ctx, d)
		})
		if err != nil {
			return err
		}
	}
	return sameBitsEarlyAndLate(ctx, c, r.IntN(c.Size()))
}

func onDuplicate(ctx context.Context, c *mpi.Comm, call func(*mpi.Comm) error) error {
	d, err := c.Dup(ctx)
	if err != nil {
		return err
	}
	for i := 0; i < openingCalls && err == nil; i++ {
		err = call(d)
	}
	return errors.Join(err, d.Close(ctx))
}

// sameBitsEarlyAndLate repeats sums whose rounding depends on the order of the operands.
func sameBitsEarlyAndLate(ctx context.Context, c *mpi.Comm, root int) error {
	r := rand.New(rand.NewPCG(6, uint64(c.Rank())))
	operand := make([]float64, 32)
	for i := range operand {
		operand[i] = math.Ldexp(r.NormFloat64(), r.IntN(8))
	}
	for _, everyone := range []bool{true, false} {
		var first []float64
		err := onDuplicate(ctx, c, func(d *mpi.Comm) (err error) {
			total := make([]float64, len(operand))
			if everyone {
				err = mpi.Allreduce(ctx, d, total, operand, mpi.Sum)
			} else {
				err = mpi.Reduce(ctx, d, total, operand, mpi.Sum, root)
			}
			if first == nil {
				first = total
			}
			if err == nil && !slices.Equal(total, first) {
				err = fmt.Errorf("rank %d of %d: a sum gave %v at first and %v later", d.Rank(), d.Size(), first, total)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
