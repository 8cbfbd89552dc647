// Package colltest checks package mpi's collectives against a serial model.
//
// A [Trial] is drawn from a seed, so every rank draws the same one and can work
// out what all the others hold. The same trials run on goroutines in unit tests
// and on real nodes in end-to-end tests. The package starts no ranks itself.
package colltest

import (
	"context"
	"fmt"
	"math/bits"
	"math/rand/v2"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// Names lists the collectives that a Trial can run.
var Names = []string{
	"Barrier", "Bcast", "Reduce", "Allreduce", "Scan", "Exscan", "ReduceScatter", "ReduceScatterv",
	"Gather", "Gatherv", "Scatter", "Scatterv", "Allgather", "Allgatherv", "AppendAllgather", "Alltoall", "Alltoallv",
	"AppendGather", "AppendAlltoall", "AppendAlltoallSparse", "BcastValue", "ExscanValue",
}

// Form is the way in which a collective is called.
type Form int

// The forms.
const (
	Blocking Form = iota
	Nonblocking
	Persistent
)

// A Trial is one call of a collective on all ranks.
type Trial struct {
	Name    string
	Bytes   int // roughly, in the longest buffer
	Root    int
	InPlace bool
	Form    Form
	Element int // which element type and operator
	Seed    uint64
}

// Draw returns a trial of the named collective with buffers of up to limit
// bytes, spread evenly over the orders of magnitude.
func Draw(r *rand.Rand, name string, ranks, limit int) Trial {
	bytes := limit >> r.IntN(bits.Len(uint(limit)))
	return Trial{
		Name: name, Bytes: bytes - r.IntN(bytes/2+2), Root: r.IntN(ranks), InPlace: r.IntN(3) == 0,
		Form: Form(max(r.IntN(5)-2, 0)), Element: r.IntN(8), Seed: r.Uint64(),
	}
}

// Sweep runs rounds trials of every collective.
func Sweep(ctx context.Context, c *mpi.Comm, seed uint64, rounds, limit int) error {
	r := rand.New(rand.NewPCG(seed, uint64(c.Size())))
	for range rounds {
		for _, name := range Names {
			if err := Draw(r, name, c.Size(), limit).Run(ctx, c); err != nil {
				return err
			}
		}
	}
	return nil
}

// matrix is the upper triangle of a 2×2 matrix. Products do not commute, and
// its 12 bytes divide none of the sizes at which buffers are cut.
type matrix struct{ a, b, d uint32 }

func (m matrix) times(n matrix) matrix { return matrix{m.a * n.a, m.a*n.b + m.b*n.d, m.d * n.d} }

// slab is larger than a piece of a board.
type slab [2100]uint64

func addSlabs(x, y slab) slab {
	x[0], x[len(x)-1] = x[0]+y[0], x[len(x)-1]+y[len(x)-1]
	return x
}

func userOp[T any](f func(a, b T) T, opts ...mpi.OpOption) mpi.Op[T] {
	return mpi.NewOp(func(acc, in []T) {
		for i := range acc {
			acc[i] = f(acc[i], in[i])
		}
	}, opts...)
}

// Run makes the call on c, and returns an error unless the result is the model's.
func (t Trial) Run(ctx context.Context, c *mpi.Comm) error {
	var err error
	switch t.Element {
	case 0, 1, 2:
		err = run(ctx, c, t, element[matrix]{
			func(v uint64) matrix { return matrix{uint32(v) | 1, uint32(v >> 16), uint32(v>>32) | 1} },
			matrix.times, userOp(matrix.times),
		})
	case 3:
		err = run(ctx, c, t, element[uint16]{
			func(v uint64) uint16 { return uint16(v >> 20) }, func(a, b uint16) uint16 { return a ^ b }, mpi.Xor[uint16],
		})
	case 4:
		err = run(ctx, c, t, element[slab]{
			func(v uint64) slab { return slab{0: v, len(slab{}) - 1: ^v} }, addSlabs, userOp(addSlabs, mpi.Commutative()),
		})
	default:
		err = run(ctx, c, t, element[float64]{ // whole numbers, whose sum does not depend on the order
			func(v uint64) float64 { return float64(v >> 24) }, func(a, b float64) float64 { return a + b }, mpi.Sum[float64],
		})
	}
	if err != nil {
		return fmt.Errorf("rank %d of %d: %+v: %w", c.Rank(), c.Size(), t, err)
	}
	return nil
}
