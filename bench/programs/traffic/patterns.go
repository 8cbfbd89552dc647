package main

import (
	"context"
	"errors"
	"math"
	"os"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// face exchanges the face that lies across one axis of a cube with ghost cells: the last
// inner plane goes to the other rank's first plane. Axis 2 is the one that varies fastest.
func (t *traffic) face(axis, bytes int) operation {
	n := int(math.Sqrt(float64(bytes / 8)))
	side, other := n+2, 1-t.rank
	cube := t.out.takeFloats(8 * side * side * side)
	value := func(rank, cell int) float64 { return float64(t.serial + 2*cell + rank) }
	for i := range cube {
		cube[i] = value(t.rank, i)
	}
	plane := func(at int) mpi.Buffer {
		start, size := []int{1, 1, 1}, []int{n, n, n}
		start[axis], size[axis] = at, 1
		return mpi.Subarray(cube, []int{side, side, side}, start, size)
	}
	ghost, inner := plane(0), plane(n)
	return operation{
		run: func(ctx context.Context, n int) (err error) {
			for i := 0; i < n && err == nil; i++ {
				err = mpi.WaitAll(ctx, mpi.IrecvBuffer(t.comm, ghost, other, 0), mpi.IsendBuffer(t.comm, inner, other, 0))
			}
			return err
		},
		check: func(int) bool {
			// Give each ghost cell its first value again, so that any other change shows too.
			strides := [3]int{side * side, side, 1}
			for i := range n * n {
				cell := (1+i/n)*strides[(axis+1)%3] + (1+i%n)*strides[(axis+2)%3]
				if cube[cell] != value(other, cell+n*strides[axis]) {
					return false
				}
				cube[cell] = value(t.rank, cell)
			}
			for i, got := range cube {
				if got != value(t.rank, i) {
					return false
				}
			}
			return true
		},
	}
}

// unevenAlltoallv sends each rank from none to twice the given bytes.
func (t *traffic) unevenAlltoallv(bytes int) operation {
	count := func(from, to int) int { return (from + 2*to) % 5 * bytes / 2 }
	out, in := t.out.take(2*bytes*t.size), t.in.take(2*bytes*t.size)
	outCounts, inCounts := make([]int, t.size), make([]int, t.size)
	sent, received := 0, 0
	for r := range t.size {
		outCounts[r], inCounts[r] = count(t.rank, r), count(r, t.rank)
		fill(out[sent:][:outCounts[r]], t.seed(t.rank, r))
		sent += outCounts[r]
		received += inCounts[r]
	}
	return operation{
		run: func(ctx context.Context, n int) (err error) {
			for i := 0; i < n && err == nil; i++ {
				err = mpi.Alltoallv(ctx, t.comm, in[:received], out[:sent], inCounts, outCounts)
			}
			return err
		},
		check: func(int) bool {
			rest := in
			for from, n := range inCounts {
				if !filled(rest[:n], t.seed(from, t.rank)) {
					return false
				}
				rest = rest[n:]
			}
			return true
		},
	}
}

// computed keeps the compiler from dropping the computation.
var computed uint64 = 1

// compute is a chain of dependent steps, which takes as long in Go as in C. It is fixed work
// and not a fixed time, so that a library pays for the CPU that it uses in the background.
func compute(bytes int) {
	x := computed
	for range 10_000 + bytes/4 {
		x = (x ^ x>>29) * 0x5851f42d
	}
	computed = x
}

func (t *traffic) isendCompute(bytes int) operation {
	out, in, other := t.ownBlock(bytes), t.in.take(bytes), 1-t.rank
	return operation{
		run: func(ctx context.Context, n int) (err error) {
			for i := 0; i < n && err == nil; i++ {
				receive, send := mpi.Irecv(t.comm, in, other, 0), mpi.Isend(t.comm, out, other, 0)
				compute(bytes)
				err = mpi.WaitAll(ctx, receive, send)
			}
			return err
		},
		check: func(int) bool { return filled(in, t.seed(other, 0)) },
	}
}

func (t *traffic) iallreduceCompute(bytes int) operation {
	op := t.allreduce(bytes)
	out, in := t.out.takeFloats(bytes), t.in.takeFloats(bytes)
	op.run = func(ctx context.Context, n int) (err error) {
		for i := 0; i < n && err == nil; i++ {
			sum := mpi.Iallreduce(t.comm, in, out, mpi.Sum)
			compute(bytes)
			_, err = sum.Wait(ctx)
		}
		return err
	}
	return op
}

// fileBlock is how many bytes a rank has in each row of the file.
const fileBlock = 1024

// writeAll writes a matrix of which each rank holds a band of columns.
func (t *traffic) writeAll(bytes int) operation {
	name := "traffic-" + os.Getenv("SLURM_STEP_ID") + ".dat"
	out, rows := t.out.take(bytes), bytes/fileBlock
	seed := func(block int) int { return t.serial + block + block/period }
	for row := range rows {
		fill(out[row*fileBlock:][:fileBlock], seed(row*t.size+t.rank))
	}
	band := mpi.Box([]int{rows, t.size * fileBlock}, []int{0, t.rank * fileBlock}, []int{rows, fileBlock})
	var file *mpi.File
	var written []byte
	return operation{
		open: func(ctx context.Context) (err error) {
			file, err = mpi.OpenFile(ctx, t.comm, name, os.O_CREATE|os.O_RDWR, 0o644)
			return err
		},
		run: func(ctx context.Context, n int) (err error) {
			for i := 0; i < n && err == nil; i++ {
				err = file.WriteAll(ctx, mpi.Slice(out), 0, band)
			}
			return err
		},
		close: func(ctx context.Context) error {
			err := file.Close(ctx)
			if err != nil || t.rank != 0 {
				return err
			}
			written, err = os.ReadFile(name)
			return errors.Join(err, os.Remove(name))
		},
		check: func(int) bool {
			return t.rank != 0 || len(written) == bytes*t.size && filledBlocks(written, rows*t.size, seed)
		},
	}
}
