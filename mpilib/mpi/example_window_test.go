package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// A histogram whose bins are dealt out over the ranks.
func ExampleWindow() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		bins := make([]int, 4)
		w, err := mpi.NewWindow(ctx, c, bins)
		if err != nil {
			return err
		}
		one := mpi.Slice([]int{1})
		for _, bin := range []int{3, 1, 3, 3} {
			w.Accumulate(one, bin%c.Size(), mpi.At(bin/c.Size()), mpi.Sum)
		}
		err = w.Fence(ctx)
		fmt.Println(bins)
		return errors.Join(err, w.Close(ctx))
	})
	// Output: [0 1 0 3]
}

// Ranks draw tasks from a counter on rank 0, which is free to work too.
func ExampleWindow_FetchAndOp() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		w, err := mpi.NewWindow(ctx, c, []int{0})
		if err != nil {
			return err
		}
		for {
			task, err := w.FetchAndOp(ctx, 1, 0, 0, mpi.Sum)
			if err != nil || task >= 2 {
				return errors.Join(err, w.Close(ctx))
			}
			fmt.Println("task", task)
		}
	})
	// Output:
	// task 0
	// task 1
}

// One copy of a table serves all the ranks of a node.
func ExampleNewSharedWindow() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		node, err := c.SplitNode(ctx)
		if err != nil {
			return err
		}
		n := 0
		if node.Rank() == 0 {
			n = 5
		}
		w, err := mpi.NewSharedWindow[int](ctx, node, n)
		if err != nil {
			return err
		}
		for i := range w.Local() {
			w.Local()[i] = i * i
		}
		if err := w.Fence(ctx); err != nil {
			return err
		}
		squares, err := w.Shared(0)
		fmt.Println(squares)
		return errors.Join(err, w.Close(ctx))
	})
	// Output: [0 1 4 9 16]
}

// Each rank writes one column of a table.
func ExampleFile_WriteAll() {
	dir, _ := os.MkdirTemp("", "example") // a real job names a file that all ranks can see
	defer os.RemoveAll(dir)
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		f, err := mpi.OpenFile(ctx, c, filepath.Join(dir, "table"), os.O_WRONLY|os.O_CREATE, 0o666)
		if err != nil {
			return err
		}
		column := []float64{1, 2, 3}
		place := mpi.Box([]int{3, c.Size()}, []int{0, c.Rank()}, []int{3, 1})
		if err := f.WriteAll(ctx, mpi.Slice(column), 0, place); err != nil {
			return err
		}
		size, err := f.Size()
		fmt.Println(size, "bytes")
		return errors.Join(err, f.Close(ctx))
	})
	// Output: 24 bytes
}
