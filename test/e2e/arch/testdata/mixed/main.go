// Mixed checks that ranks of different architectures agree on every kind of data. Rank 0 prints the ranks'
// architectures if all is right.
package main

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

type particle struct {
	Kind     uint8
	Position [3]float64
	ID       int32
}

func main() { mpi.Main(mixed) }

func mixed(ctx context.Context, c *mpi.Comm) error {
	for _, n := range []int{1, 100, 5000, 300000} {
		if err := ring(ctx, c, n, func(rank, i int) int { return rank<<20 - i }); err != nil {
			return err
		}
		if err := ring(ctx, c, n, func(rank, i int) particle {
			return particle{uint8(i), [3]float64{float64(rank), float64(i) / 3, math.Inf(-1)}, int32(-i)}
		}); err != nil {
			return err
		}
		if err := reductions(ctx, c, n+1); err != nil {
			return err
		}
	}
	all, err := mpi.AppendAllgather(ctx, c, nil, []byte(runtime.GOARCH+" "))
	if err == nil && c.Rank() == 0 {
		fmt.Println("right:", strings.TrimSpace(string(all)))
	}
	return err
}

func fill[T any](n, rank int, value func(rank, i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = value(rank, i)
	}
	return values
}

func ring[T comparable](ctx context.Context, c *mpi.Comm, n int, value func(rank, i int) T) error {
	to, from := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	got := make([]T, n)
	if _, err := mpi.SendRecv(ctx, c, fill(n, c.Rank(), value), to, 7, got, from, 7); err != nil {
		return err
	}
	if !slices.Equal(got, fill(n, from, value)) {
		return fmt.Errorf("GARBAGE in %T from rank %d", got, from)
	}
	return nil
}

// reductions checks an exact sum, and that every rank gets the same bits from rounding, NaN and signed zero.
func reductions(ctx context.Context, c *mpi.Comm, n int) error {
	sums := fill(n, c.Rank(), func(rank, i int) int64 { return int64(rank+i) << 24 })
	if err := mpi.Allreduce(ctx, c, sums, sums, mpi.Sum); err != nil {
		return err
	}
	if !slices.Equal(sums, fill(n, c.Size(), func(size, i int) int64 { return int64(size*(size-1)/2+size*i) << 24 })) {
		return fmt.Errorf("GARBAGE in a sum of %d", n)
	}
	awkward := []float64{0, math.Copysign(0, -1), 0.1, 1e17, math.NaN(), math.Inf(1), math.Inf(-1), -0.3, 1, 5e-324, 0}
	for _, op := range []mpi.Op[float64]{mpi.Sum[float64], mpi.Min[float64], mpi.Max[float64]} {
		result := fill(n, c.Rank(), func(rank, i int) float64 { return awkward[(i+rank*(i%3))%len(awkward)] })
		if err := mpi.Allreduce(ctx, c, result, result, op); err != nil {
			return err
		}
		first := slices.Clone(result)
		if err := mpi.Bcast(ctx, c, first, 0); err != nil {
			return err
		}
		if !slices.EqualFunc(first, result, func(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }) {
			return fmt.Errorf("GARBAGE: a reduction of %d differs from rank 0's", n)
		}
	}
	return nil
}
