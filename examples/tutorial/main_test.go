package main

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func TestIntegrate(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, c *mpi.Comm) {
		pi, err := integrate(t.Context(), c, 1000)
		if err != nil || math.Abs(pi-math.Pi) > 1e-6 {
			t.Errorf("got %v, %v", pi, err)
		}
	})
}

func BenchmarkIntegrate(b *testing.B) {
	mpitest.RunBenchmark(b, 4, func(c *mpi.Comm, loop func() bool) {
		for loop() {
			if _, err := integrate(b.Context(), c, 1000); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestPageShowsThisCode(t *testing.T) {
	source := read(t, "main.go") + read(t, "steps.go") + read(t, "main_test.go")
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read(t, "../../docs/use/tutorial.md"), -1)
	if len(blocks) == 0 {
		t.Fatal("the page has no Go code")
	}
	for _, block := range blocks {
		if !strings.Contains(source, block[1]) {
			t.Errorf("the page has code that this package lacks:\n%s", block[1])
		}
	}
}

func TestSteps(t *testing.T) {
	name := filepath.Join(t.TempDir(), "grid")
	mpitest.Run(t, 4, func(t *testing.T, c *mpi.Comm) {
		ctx, rank := t.Context(), c.Rank()
		expect := func(got any, err error, want string) {
			t.Helper()
			if err != nil || fmt.Sprint(got) != want {
				t.Fatalf("got %v, %v; want %s", got, err, want)
			}
		}
		particles, err := migrate(ctx, c, []particle{{ID: 9}}, []particle{{ID: rank}})
		expect(particles, err, fmt.Sprintf("[{[0 0 0] 9} {[0 0 0] %d}]", (rank+3)%4))

		grid, err := mpi.NewCart(ctx, c, []int{0, 0}, []bool{true, true})
		expect(grid.Dims(), err, "[2 2]")
		cells := slices.Repeat([]float64{float64(rank)}, 9)
		cells, err = relax(ctx, grid, cells, 1, 3, func(dst, src []float64) { dst[4] = src[0] }) // the diagonal neighbour's
		expect(cells[4], err, fmt.Sprint(3-rank))
		expect(nil, save(ctx, grid, cells, 1, name), "<nil>")

		bins := make([]int, 2)
		err = tally(ctx, c, bins, []int{rank, 4, 5, 6, 7})
		expect(bins, err, "[1 4]")

		words, err := split(ctx, c, []string{"a b", "c"})
		expect(words, err, []string{"[[a b] [c]]", "[]"}[min(rank, 1)])
	}, mpitest.Synchronous())

	want, err := binary.Append(nil, binary.NativeEndian, []float64{3, 2, 1, 0})
	if got := read(t, name); err != nil || got != string(want) {
		t.Errorf("saved %x, want %x (%v)", got, want, err)
	}
}
