// Tutorial holds the code of docs/use/tutorial.md, so that tests keep it right. The
// program runs the first step.
package main

import (
	"context"
	"fmt"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func main() {
	mpi.Main(func(ctx context.Context, c *mpi.Comm) error {
		pi, err := integrate(ctx, c, 1_000_000)
		if err == nil && c.Rank() == 0 {
			fmt.Printf("pi is %.9f, say %d ranks\n", pi, c.Size())
		}
		return err
	})
}

func integrate(ctx context.Context, c *mpi.Comm, n int) (float64, error) {
	sum := 0.0
	for i := c.Rank(); i < n; i += c.Size() {
		x := (float64(i) + 0.5) / float64(n)
		sum += 4 / (1 + x*x) / float64(n)
	}
	return mpi.AllreduceValue(ctx, c, sum, mpi.Sum)
}
