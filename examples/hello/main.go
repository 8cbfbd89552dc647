// Hello prints where each rank runs.
//
//	gompi run -n 4 ./hello
//	srun --mpi=gompi -N 2 -n 4 ./hello
package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func main() {
	mpi.Main(func(ctx context.Context, c *mpi.Comm) error {
		return hello(ctx, c, os.Stdout)
	})
}

// hello has rank 0 do all the printing, so that the lines come out in order.
func hello(ctx context.Context, c *mpi.Comm, out io.Writer) error {
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	line := fmt.Appendf(nil, "hello from rank %d of %d on %s\n", c.Rank(), c.Size(), host)

	const tag = 0
	if c.Rank() != 0 {
		return mpi.Send(ctx, c, line, 0, tag)
	}
	text := line
	for from := 1; from < c.Size(); from++ {
		text, _, err = mpi.AppendRecv(ctx, c, text, from, tag)
		if err != nil {
			return err
		}
	}
	_, err = out.Write(text)
	return err
}
