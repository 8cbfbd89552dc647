package mpi_test

import (
	"math"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func TestBlocksCoverTheRangeEvenly(t *testing.T) {
	lengths := []int{math.MaxInt - 1, math.MaxInt}
	for n := range 40 {
		lengths = append(lengths, n)
	}
	for _, n := range lengths {
		for size := 1; size < 20; size++ {
			covered := 0
			for rank := range size {
				length := n / size
				if rank < n%size {
					length++
				}
				start, end := mpi.BlockRange(n, size, rank)
				if start != covered || end-start != length {
					t.Fatalf("block %d of %d among %d is %d to %d, want %d from %d", rank, n, size, start, end, length, covered)
				}
				covered = end
				if length == 0 {
					continue
				}
				for _, index := range []int{start, start + length/2, end - 1} {
					if owner := mpi.BlockOwner(n, size, index); owner != rank {
						t.Fatalf("index %d of %d among %d has owner %d, want %d", index, n, size, owner, rank)
					}
				}
			}
		}
	}
}

func TestBlockMisusePanicsWithTheArguments(t *testing.T) {
	for text, call := range map[string]func(){
		"n is -1, size is 2 and rank is 0":  func() { mpi.BlockRange(-1, 2, 0) },
		"n is 9, size is 0 and rank is 0":   func() { mpi.BlockRange(9, 0, 0) },
		"n is 9, size is 2 and rank is -1":  func() { mpi.BlockRange(9, 2, -1) },
		"n is 9, size is 2 and rank is 2":   func() { mpi.BlockRange(9, 2, 2) },
		"n is 9, size is 0 and index is 0":  func() { mpi.BlockOwner(9, 0, 0) },
		"n is 9, size is 2 and index is -1": func() { mpi.BlockOwner(9, 2, -1) },
		"n is 9, size is 2 and index is 9":  func() { mpi.BlockOwner(9, 2, 9) },
	} {
		t.Run(text, func(t *testing.T) {
			defer func() {
				err, _ := recover().(error)
				failsWith(t, err, mpi.ErrInvalid, "gompi: ", text)
			}()
			call()
		})
	}
}
