package main

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func TestConvergesToKnownSolution(t *testing.T) {
	for ranks, grid := range map[int]string{1: "[1 1 1]", 3: "[3 1 1]", 8: "[2 2 2]"} {
		t.Run(fmt.Sprint(ranks), func(t *testing.T) {
			mpitest.Run(t, ranks, func(t *testing.T, c *mpi.Comm) {
				var out strings.Builder
				if err := run(t.Context(), c, 11, 200, &out); err != nil {
					t.Fatal(err)
				}
				if c.Rank() == 0 && !strings.Contains(out.String(), grid+" grid of ranks match") {
					t.Errorf("printed %q", &out)
				}
			})
		})
	}
}

func TestUnfinishedSolveFailsTheCheck(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		if err := run(t.Context(), c, 11, 3, io.Discard); err == nil || !strings.Contains(err.Error(), "off by") {
			t.Errorf("got %v, want a failed check", err)
		}
	})
}
