// Package modelcheck holds seeded property tests that compare layouts,
// topologies, windows, files and objects with serial models.
//
// Every rank draws the same random numbers, so each knows what all the others
// do, and can work out by plain loops what it should end up with. The checks
// need only a communicator, so that the same ones run under go test and, as
// testdata/job, across the nodes of a cluster. Misuse is tested elsewhere.
package modelcheck

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// A Check is one property.
type Check struct {
	Name string
	run  func(*trial)
}

// Checks lists every property.
var Checks = []Check{
	{"layouts", layouts},
	{"cart", cart},
	{"halo", halo},
	{"graph", graph},
	{"window", window},
	{"atomics", atomics},
	{"locks", locks},
	{"shared", sharedWindow},
	{"file", file},
	{"objects", objects},
}

// Run tries the property for one seed. It is collective, and all ranks must see
// the directory dir. After an error, other ranks may be left waiting.
func (check Check) Run(ctx context.Context, c *mpi.Comm, seed uint64, dir string) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			err = fmt.Errorf("%s, seed %d, rank %d of %d: %w", check.Name, seed, c.Rank(), c.Size(), r.error)
		default:
			panic(r)
		}
	}()
	check.run(&trial{ctx, c, c.Rank(), c.Size(), dir, rand.New(rand.NewPCG(seed, uint64(c.Size())))})
	return nil
}

type trial struct {
	ctx        context.Context
	c          *mpi.Comm
	rank, size int
	dir        string
	*rand.Rand
}

// A failure unwinds a check to Run.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func expect[T comparable](what string, got, want T) {
	if got != want {
		check(fmt.Errorf("%s is %v, want %v", what, got, want))
	}
}

func expectAll[T comparable](what string, got, want []T) {
	expect("the length of "+what, len(got), len(want))
	for i := range want {
		if got[i] != want[i] {
			expect(fmt.Sprintf("%s[%d]", what, i), got[i], want[i])
		}
	}
}

// series returns n values that differ from each other, and from those of any
// other label.
func series(label, n int) []int64 {
	values := make([]int64, n)
	for i := range values {
		values[i] = int64(label+1)<<32 | int64(i)
	}
	return values
}

// scale returns a size that is mostly small, and sometimes past every protocol's
// threshold.
func (t *trial) scale() int { return []int{4, 4, 60, 60, 1500, 1500, 40_000}[t.IntN(7)] }

func (t *trial) flip() bool { return t.IntN(2) == 0 }

// unravel returns the row-major coordinates of an index, and ravel undoes it.
func unravel(index int, shape []int) []int {
	coords := make([]int, len(shape))
	for d := len(shape) - 1; d >= 0; d-- {
		coords[d], index = index%shape[d], index/shape[d]
	}
	return coords
}

func ravel(coords, shape []int) (index int) {
	for d, n := range shape {
		index = index*n + coords[d]
	}
	return index
}

func product(shape []int) int {
	n := 1
	for _, side := range shape {
		n *= side
	}
	return n
}
