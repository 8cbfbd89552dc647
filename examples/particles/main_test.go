package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func TestMatchesSerialRun(t *testing.T) {
	for _, tc := range []struct {
		name     string
		ranks    int
		cfg      config
		migrates bool
	}{
		{"one rank", 1, config{cells: 10, particles: 50, steps: 5, seed: 1}, false},
		{"uneven blocks", 5, config{cells: 33, particles: 200, steps: 20, seed: 2}, true},
		{"ranks without a cell", 5, config{cells: 2, particles: 20, steps: 10, seed: 3}, true},
		{"a drawn seed", 3, config{cells: 9, particles: 30}, false},
		{"no particles", 2, config{cells: 4, steps: 2, seed: 4}, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var out strings.Builder
			mpitest.Run(t, tc.ranks, func(t *testing.T, c *mpi.Comm) {
				if err := run(t.Context(), c, tc.cfg, &out); err != nil {
					t.Fatal(err)
				}
			}, mpitest.Nodes(2))
			matches := strings.Contains(out.String(), fmt.Sprintf("on %d ranks match the serial run", tc.ranks))
			migrates := !strings.Contains(out.String(), "changed rank 0 times")
			if !matches || migrates != tc.migrates {
				t.Errorf("printed %q", &out)
			}
		})
	}
}

func TestVerifyCatchesWrongResults(t *testing.T) {
	const n, steps = 20, 3
	space := ring{cells: 4, seed: 1}
	right := space.serialRun(n, steps)
	for name, tc := range map[string]struct {
		got  []particle
		want string
	}{
		"lost":         {right[1:], "there are 19 particles, not 20"},
		"sent twice":   {slices.Concat(right[1:], right[1:2]), "where the serial run has"},
		"a step short": {space.serialRun(n, steps-1), "where the serial run has"},
	} {
		if err := space.verify(tc.got, n, steps); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, want %q", name, err, tc.want)
		}
	}
}
