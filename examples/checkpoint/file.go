package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

type header struct {
	Magic         [8]byte // ends in the format's version
	N, Generation int64
}

const headerSize = int64(unsafe.Sizeof(header{}))

var magic = [8]byte([]byte("LIFECKP1"))

// inMemory returns the tile without its ghosts, and inFile its place in the grid.
func (t *tile) inMemory() mpi.Buffer { return mpi.Subarray(t.cells, t.shape(), []int{1, 1}, t.size[:]) }
func (t *tile) inFile() mpi.Region   { return mpi.Box([]int{t.n, t.n}, t.start[:], t.size[:]) }

// save writes beside the file and then renames, so that a failure half-way
// leaves the previous checkpoint whole.
func save(ctx context.Context, grid *mpi.Cart, t *tile, name string) error {
	c, partial := grid.Comm(), name+".partial"
	f, err := mpi.OpenFile(ctx, c, partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return err
	}
	var head []header
	if c.Rank() == 0 {
		head = []header{{magic, int64(t.n), int64(t.generation)}}
	}
	// Each call fails on all ranks or on none, so they all take the same path.
	err = f.WriteAll(ctx, mpi.Slice(head), 0, mpi.At(0))
	if err == nil {
		err = f.WriteAll(ctx, t.inMemory(), headerSize, t.inFile())
	}
	if err == nil {
		err = f.Sync(ctx)
	}
	if closeErr := f.Close(ctx); err == nil {
		err = closeErr
	}
	switch {
	case c.Rank() == 0 && err == nil:
		err = os.Rename(partial, name)
	case c.Rank() == 0:
		err = errors.Join(err, os.Remove(partial))
	}
	return errors.Join(err, c.Barrier(ctx))
}

// exists gives every rank the answer of rank 0. A file that cannot be examined
// counts, so that it is reported and not overwritten.
func exists(ctx context.Context, c *mpi.Comm, name string) (bool, error) {
	found := false
	if c.Rank() == 0 {
		_, err := os.Stat(name)
		found = !errors.Is(err, os.ErrNotExist)
	}
	return mpi.AllreduceValue(ctx, c, found, mpi.Any)
}

func restore(ctx context.Context, grid *mpi.Cart, name string) (t *tile, err error) {
	f, err := mpi.OpenFile(ctx, grid.Comm(), name, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, f.Close(ctx)) }()

	head := make([]header, 1)
	if err := f.ReadAll(ctx, mpi.Slice(head), 0, mpi.At(0)); err != nil {
		return nil, err
	}
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	if h := head[0]; h.Magic != magic || h.N < 1 || h.N > size/h.N || size != headerSize+h.N*h.N {
		return nil, fmt.Errorf("%s is not a whole checkpoint", name)
	}
	t, err = newTile(int(head[0].N), grid.Dims(), grid.Coords())
	if err != nil {
		return nil, err
	}
	t.generation = int(head[0].Generation)
	return t, f.ReadAll(ctx, t.inMemory(), headerSize, t.inFile())
}
