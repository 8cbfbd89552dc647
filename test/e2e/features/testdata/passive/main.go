// Passive has the last rank spin on its own window, never calling the library,
// until all the others have locked it, put a value and counted themselves.
package main

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func main() {
	mpi.Main(func(ctx context.Context, c *mpi.Comm) error {
		target := c.Size() - 1
		local := make([]int64, c.Size())
		w, err := mpi.NewWindow(ctx, c, local)
		if err != nil {
			return err
		}
		if c.Rank() == target {
			for atomic.LoadInt64(&local[target]) < int64(target) {
			}
			fmt.Println("GOMAXPROCS", runtime.GOMAXPROCS(0), local)
			return w.Close(ctx)
		}
		if err := w.Lock(ctx, target); err != nil {
			return err
		}
		w.Put(mpi.Slice([]int64{100 + int64(c.Rank())}), target, mpi.At(c.Rank()))
		if err := w.Unlock(ctx, target); err != nil {
			return err
		}
		if _, err := w.FetchAndOp(ctx, 1, target, target, mpi.Sum); err != nil {
			return err
		}
		return w.Close(ctx)
	})
}
