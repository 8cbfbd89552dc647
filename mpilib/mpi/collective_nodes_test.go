package mpi_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
	"github.com/gompi-hpc/gompi/test/model/colltest"
)

// Elements of a colltest.Trial.
const notCommuting, commuting = 0, 7

// onPlacement runs f on a communicator that has a rank for each entry of nodeOf, on that node.
func onPlacement(t *testing.T, nodeOf []int, f func(*testing.T, *mpi.Comm), opts ...mpitest.Option) {
	t.Helper()
	nodes := slices.Max(nodeOf) + 1
	counts := make([]int, nodes)
	members := make([]int, len(nodeOf))
	for rank, node := range nodeOf {
		members[rank] = counts[node]
		counts[node]++
	}
	most := slices.Max(counts)
	for rank, node := range nodeOf {
		members[rank] += node * most
	}
	t.Run(fmt.Sprint(nodeOf), func(t *testing.T) {
		mpitest.Run(t, nodes*most, func(t *testing.T, world *mpi.Comm) {
			if !slices.Contains(members, world.Rank()) {
				return
			}
			g, err := world.Group().Include(members...)
			mustWork(t, err)
			c, err := world.Create(t.Context(), g)
			mustWork(t, err)
			f(t, c)
		}, append(opts, mpitest.Nodes(nodes))...)
	})
}

func TestCollectivesThroughLeadersMatchTheSerialModel(t *testing.T) {
	for _, nodeOf := range [][]int{
		{0, 1, 1, 1, 2, 2, 3, 4, 4}, // uneven
		{0, 1, 2, 3, 0, 1, 2, 3},    // cyclic
		{0, 1, 0, 2, 3, 4, 3, 3, 1}, // both
	} {
		onPlacement(t, nodeOf, func(t *testing.T, c *mpi.Comm) {
			for root := range c.Size() {
				for i, name := range []string{"Gather", "Scatter", "Scan", "Exscan", "ReduceScatter", "ReduceScatterv", "Allgatherv"} {
					trial := colltest.Trial{
						Name: name, Root: root, Seed: uint64(root), Bytes: []int{0, 200, 48 << 10}[root%3],
						InPlace: (root+i)%2 == 0, Element: []int{notCommuting, commuting}[root/2%2],
					}
					mustWork(t, trial.Run(t.Context(), c))
					if name == "Gather" || name == "Scatter" {
						trial.Bytes, trial.InPlace = 500, !trial.InPlace
						mustWork(t, trial.Run(t.Context(), c))
					}
				}
			}
		}, mpitest.Synchronous())
	}
}

// These lengths take several pieces or rounds, or pass blocks one by one.
func TestLongCollectivesThroughLeadersMatchTheSerialModel(t *testing.T) {
	const long = 1<<20 + 5000
	run := func(nodeOf []int, trials ...colltest.Trial) {
		onPlacement(t, nodeOf, func(t *testing.T, c *mpi.Comm) {
			for _, trial := range trials {
				mustWork(t, trial.Run(t.Context(), c))
			}
		})
	}
	run([]int{0, 0, 1, 1},
		colltest.Trial{Name: "Scan", Bytes: long, Element: notCommuting},
		colltest.Trial{Name: "Exscan", Bytes: long, Element: notCommuting, InPlace: true},
		colltest.Trial{Name: "ReduceScatter", Bytes: long, Element: commuting, InPlace: true},
		colltest.Trial{Name: "ReduceScatter", Bytes: long, Element: notCommuting})
	run([]int{0, 1, 2, 0, 2},
		colltest.Trial{Name: "ReduceScatterv", Bytes: 3 * long, Element: 4}, // of elements that only messages can reduce
		colltest.Trial{Name: "Gather", Bytes: 50 << 10, Root: 3},
		colltest.Trial{Name: "Scatter", Bytes: 50 << 10, Root: 4},
		colltest.Trial{Name: "Allgather", Bytes: 200 << 10, Element: commuting, InPlace: true},
		colltest.Trial{Name: "Allgatherv", Bytes: 600 << 10, Element: commuting})
}

// A regular part or order of a job gets a compact placement if it is on more than 64 nodes.
func TestCollectivesOnACompactPlacementMatchTheSerialModel(t *testing.T) {
	const ranks, nodes = 68, 65
	seconds := []int{1, 23, 46} // each shares a node with the rank before
	names := colltest.Names
	if !*manyCores { // these would link every pair of nodes, with 4,500 descriptors
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.Contains(name, "Alltoall") })
	}
	if testing.Short() {
		names = []string{"Bcast", "Allreduce"}
	}
	mpitest.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
		backwards, secondsLast := -world.Rank(), 0
		if slices.Contains(seconds, world.Rank()) {
			secondsLast = 1
		}
		r := rand.New(rand.NewPCG(9, ranks))
		for _, key := range []int{backwards, secondsLast} {
			c, err := world.Split(t.Context(), 0, key)
			mustWork(t, err)
			for _, element := range []int{notCommuting, commuting} {
				for _, name := range names {
					trial := colltest.Draw(r, name, ranks, 1)
					trial.Bytes, trial.Element = 1700, element
					mustWork(t, trial.Run(t.Context(), c))
				}
			}
		}
	}, mpitest.Nodes(nodes))
}

func TestScansAndReduceScattersRepeatBitForBit(t *testing.T) {
	for _, nodeOf := range [][]int{{0, 0, 0, 1, 1, 2}, {0, 1, 0, 1, 0, 1}} {
		var first sync.Map // by rank
		for range 2 {
			onPlacement(t, nodeOf, func(t *testing.T, c *mpi.Comm) {
				r := rand.New(rand.NewPCG(6, uint64(c.Rank())))
				v := make([]float64, 20*c.Size())
				for i := range v {
					v[i] = math.Ldexp(r.NormFloat64(), r.IntN(40))
				}
				for _, inPlace := range []bool{false, true} {
					sums, block := slices.Clone(v), slices.Clone(v)
					if inPlace {
						mustWork(t, mpi.Scan(t.Context(), c, sums, sums, mpi.Sum))
						mustWork(t, mpi.ReduceScatter(t.Context(), c, block, block, mpi.Sum))
					} else {
						mustWork(t, mpi.Scan(t.Context(), c, sums, v, mpi.Sum))
						mustWork(t, mpi.ReduceScatter(t.Context(), c, block[:20], v, mpi.Sum))
					}
					got := slices.Concat(sums, block[:20])
					if want, _ := first.LoadOrStore(c.Rank(), got); !slices.Equal(got, want.([]float64)) {
						t.Error("the sums differ between calls or runs")
					}
				}
			})
		}
	}
}

// The race detector sees a write to the root's buffer, which in C may be read-only memory.
func TestScatterInPlaceOnlyReadsTheRootsBuffer(t *testing.T) {
	for _, nodeOf := range [][]int{{0, 0, 1, 1}, {0, 1, 0, 1}} {
		all := []int{10, 11, 12, 13}
		onPlacement(t, nodeOf, func(t *testing.T, c *mpi.Comm) {
			if c.Rank() == 3 {
				var reader sync.WaitGroup
				reader.Go(func() {
					if all[3] != 13 {
						t.Errorf("the root's block is %d", all[3])
					}
				})
				mustWork(t, mpi.Scatter(t.Context(), c, all, all, 3))
				reader.Wait()
				return
			}
			own := []int{0}
			mustWork(t, mpi.Scatter(t.Context(), c, own, nil, 3))
			if own[0] != 10+c.Rank() {
				t.Errorf("got %d", own[0])
			}
		})
	}
}
