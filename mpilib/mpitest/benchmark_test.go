package mpitest_test

import (
	"flag"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

// benchmark runs f for 50 iterations. The result of one that fails has none.
func benchmark(t *testing.T, f func(*testing.B)) testing.BenchmarkResult {
	t.Helper()
	benchtime := flag.Lookup("test.benchtime").Value
	usual := benchtime.String()
	defer func() { _ = benchtime.Set(usual) }() // its own text is valid
	if err := benchtime.Set("50x"); err != nil {
		t.Fatal(err)
	}
	return testing.Benchmark(f)
}

// Allocations are counted while the timer runs, so they show when it does.
func TestBenchmarkMeasuresOnlyTheLoops(t *testing.T) {
	const ranks, inLoop, outside = 3, 64 << 10, 16 << 20
	var kept [ranks][]byte
	var iterations [ranks]int
	result := benchmark(t, func(b *testing.B) {
		b.StopTimer() // as a benchmark may for its setup
		mpitest.RunBenchmark(b, ranks, func(c *mpi.Comm, loop func() bool) {
			rank := c.Rank()
			kept[rank], iterations[rank] = make([]byte, outside), 0
			for loop() {
				kept[rank] = make([]byte, inLoop)
				iterations[rank]++
			}
			kept[rank] = make([]byte, outside)
		})
	})
	if result.N != 50 || iterations != [ranks]int{50, 50, 50} {
		t.Errorf("the ranks made %v iterations of %d", iterations, result.N)
	}
	if least := uint64(50 * ranks * inLoop); result.MemBytes < least || result.MemBytes >= least+outside {
		t.Errorf("%d bytes were allocated while the timer ran, want about %d", result.MemBytes, least)
	}
}

func TestBenchmarkFailsWithARank(t *testing.T) {
	for name, leave := range map[string]func(*testing.B){
		"returns early": func(*testing.B) {},
		"fails":         (*testing.B).FailNow,
	} {
		result := benchmark(t, func(b *testing.B) {
			mpitest.RunBenchmark(b, 2, func(c *mpi.Comm, loop func() bool) {
				for loop() {
					if c.Rank() == 1 {
						leave(b)
						return
					}
				}
			})
		})
		if result.N != 0 {
			t.Errorf("a benchmark in which a rank %s has the result %v", name, result)
		}
	}
}

func ExampleRunBenchmark() {
	var b *testing.B // that of a benchmark function
	mpitest.RunBenchmark(b, 4, func(c *mpi.Comm, loop func() bool) {
		sums := make([]float64, 1000)
		for loop() {
			if err := mpi.Allreduce(b.Context(), c, sums, sums, mpi.Sum); err != nil {
				b.Fatal(err)
			}
		}
	})
}
