package main

import (
	"fmt"
	"image/color"
	"image/png"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func TestMatchesSerialRun(t *testing.T) {
	for _, ranks := range []int{1, 2, 5} {
		t.Run(fmt.Sprint(ranks), func(t *testing.T) {
			mpitest.Run(t, ranks, func(t *testing.T, c *mpi.Comm) {
				var out strings.Builder
				if err := run(t.Context(), c, config{n: 37, steps: 25, check: true}, &out); err != nil {
					t.Fatal(err)
				}
				if c.Rank() == 0 && !strings.Contains(out.String(), "matches the serial run") {
					t.Errorf("printed %q", &out)
				}
			})
		})
	}
}

// The serial run shares its stencil with the parallel one, so the stencil
// needs a reference of its own: a sine mode decays by a known factor.
func TestStepDampsSineMode(t *testing.T) {
	const n = 12
	mode := func(i, j int) float64 {
		return math.Sin(math.Pi*float64(i+1)/(n+1)) * math.Sin(math.Pi*float64(j)/(n-1))
	}
	b := newBand(n, 0, n)
	for at := range b.owned() {
		b.owned()[at] = mode(at/n, at%n)
	}
	b.step()
	factor := (math.Cos(math.Pi/(n+1)) + math.Cos(math.Pi/(n-1))) / 2
	for at, got := range b.owned() {
		if want := factor * mode(at/n, at%n); math.Abs(got-want) > 1e-14 {
			t.Fatalf("cell %d is %g, want %g", at, got, want)
		}
	}
}

func TestPicture(t *testing.T) {
	path := filepath.Join(t.TempDir(), "heat.png")
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		if err := run(t.Context(), c, config{n: 100, steps: 2, picture: path}, io.Discard); err != nil {
			t.Fatal(err)
		}
	})
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = f.Close() }()
	picture, err := png.Decode(f)
	if err != nil {
		t.Fatal(err)
	}
	brightness := func(x, y int) uint8 { return color.GrayModel.Convert(picture.At(x, y)).(color.Gray).Y }
	if corner, ring := brightness(99, 0), brightness(65, 42); corner != 0 || ring != 255 {
		t.Errorf("the cold corner has brightness %d and the hot ring %d, want 0 and 255", corner, ring)
	}
}

func TestMoreRanksThanRows(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		if err := run(t.Context(), c, config{n: 2}, io.Discard); err == nil || !strings.Contains(err.Error(), "-n 2") {
			t.Errorf("got %v, want an error that names -n", err)
		}
	})
}
