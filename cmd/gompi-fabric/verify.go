package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"

	"github.com/gompi-hpc/gompi/cmd/internal/ring"
	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// sizes are odd, and reach from what fits in a device's command to what takes many transfers.
var sizes = []int{1, 57, 1<<10 + 1, 8<<10 - 1, 16<<10 + 1, 64<<10 + 1, 256<<10 + 1, 1<<20 + 3, 8<<20 + 5}

// pattern returns bytes that differ with the rank that makes them, their size and their offset.
func pattern(rank, size int) []byte {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], uint64(rank)<<32|uint64(size))
	data := make([]byte, size)
	_, _ = rand.NewChaCha8(seed).Read(data) // it cannot fail
	return data
}

// compare checks that got is the pattern of a rank.
func compare(got []byte, rank int, what string) error {
	for i, want := range pattern(rank, len(got)) {
		if got[i] != want {
			return fmt.Errorf("%s of %d bytes from rank %d is wrong from byte %d on; do not use this provider", what, len(got), rank, i)
		}
	}
	return nil
}

// verifyMessages sends each size round the ring.
func verifyMessages(ctx context.Context, c *mpi.Comm) error {
	next, previous := ring.Neighbours(c)
	for _, size := range sizes {
		got := make([]byte, size)
		if _, err := mpi.SendRecv(ctx, c, pattern(c.Rank(), size), next, 0, got, previous, 0); err != nil {
			return err
		}
		if err := compare(got, previous, "a message"); err != nil {
			return err
		}
	}
	return nil
}

// verifyWindow puts each size in the next rank's window, and gets it back.
func verifyWindow(ctx context.Context, c *mpi.Comm) error {
	const offset = 3
	next, previous := ring.Neighbours(c)
	w, err := mpi.NewWindow(ctx, c, make([]byte, offset+sizes[len(sizes)-1]))
	if err != nil {
		return err
	}
	for _, size := range sizes {
		w.Put(mpi.Slice(pattern(c.Rank(), size)), next, mpi.At(offset))
		if err := w.Fence(ctx); err != nil {
			return err
		}
		if err := compare(w.Local()[offset:][:size], previous, "a put"); err != nil {
			return err
		}
		got := make([]byte, size)
		w.Get(mpi.Slice(got), next, mpi.At(offset))
		if err := w.Fence(ctx); err != nil {
			return err
		}
		if err := compare(got, c.Rank(), "a get of the put"); err != nil {
			return err
		}
	}
	return w.Close(ctx)
}
