package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func TestFinishesWhoeverDies(t *testing.T) {
	for _, victims := range [][]int{{}, {2}, {0}, {1, 2, 3}} {
		t.Run(fmt.Sprint(victims), func(t *testing.T) {
			var out strings.Builder
			mpitest.Run(t, 4, func(t *testing.T, c *mpi.Comm) {
				f := newFarm(10, func() {
					if slices.Contains(victims, c.Rank()) {
						mpitest.Kill(t)
					}
				})
				if err := f.run(t.Context(), c, &out); err != nil {
					t.Error(err)
				}
			}, mpitest.Nodes(2))
			// With several victims, one can be spared: the others' deaths may
			// have it told to stop before it is given a task.
			want := "farm: 9592 primes below 100000, as the sieve says; "
			if len(victims) < 2 {
				want += fmt.Sprint(4-len(victims), " of 4 ranks finished\n")
			}
			if !strings.HasPrefix(out.String(), want) || strings.Count(out.String(), "\n") != 1 {
				t.Errorf("printed %q, want %q", &out, want)
			}
		})
	}
}
