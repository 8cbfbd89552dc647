// Fill has each rank write 64 KiB to the named file in one collective call, and
// print what it is told.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func main() {
	mpi.Main(func(ctx context.Context, c *mpi.Comm) error {
		const share = 64 << 10
		f, err := mpi.OpenFile(ctx, c, os.Args[1], os.O_WRONLY|os.O_CREATE, 0o644, mpi.StripeSize(share))
		if err != nil {
			return err
		}
		writeErr := f.WriteAll(ctx, mpi.Slice(make([]byte, share)), 0, mpi.At(c.Rank()*share))
		closeErr := f.Close(ctx)
		fmt.Printf("full in WriteAll: %t, in Close: %t\n", errors.Is(writeErr, syscall.ENOSPC), errors.Is(closeErr, syscall.ENOSPC))
		return nil
	})
}
