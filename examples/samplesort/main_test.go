package main

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func TestMatchesSerialSort(t *testing.T) {
	for _, tc := range []struct {
		name     string
		counts   []int // keys on each rank
		distinct uint64
	}{
		{"one rank", []int{100}, 1 << 60},
		{"even", []int{3000, 3000, 3000, 3000}, 1 << 60},
		{"uneven", []int{0, 5000, 1, 0, 70}, 1 << 60},
		{"duplicates", []int{500, 500, 500}, 2},
		{"no keys", []int{0, 0}, 1},
	} {
		t.Run(tc.name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			keys := make([][]uint64, len(tc.counts))
			for rank, count := range tc.counts {
				for range count {
					keys[rank] = append(keys[rank], random.Uint64N(tc.distinct))
				}
			}
			want := slices.Concat(keys...)
			slices.Sort(want)

			shares := make([][]uint64, len(keys))
			mpitest.Run(t, len(keys), func(t *testing.T, c *mpi.Comm) {
				share, err := sampleSort(t.Context(), c, keys[c.Rank()])
				if err != nil {
					t.Fatal(err)
				}
				shares[c.Rank()] = share
				if err := verify(t.Context(), c, keys[c.Rank()], share); err != nil {
					t.Error(err)
				}
			})
			if !slices.Equal(slices.Concat(shares...), want) {
				t.Error("the shares, in rank order, are not the sorted keys")
			}
		})
	}
}

func TestVerifyCatchesWrongResults(t *testing.T) {
	before := [][]uint64{{4, 1}, {}, {3, 2}}
	for _, tc := range []struct {
		after [][]uint64
		want  string
	}{
		{[][]uint64{{2, 1}, {}, {3, 4}}, "out of order"},
		{[][]uint64{{1, 3}, {}, {2, 4}}, "out of order"},
		{[][]uint64{{1, 2}, {}, {3}}, "lost or changed"},
		{[][]uint64{{1, 2}, {}, {3, 5}}, "lost or changed"},
	} {
		mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
			err := verify(t.Context(), c, before[c.Rank()], tc.after[c.Rank()])
			if err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("verify(%v) = %v, want %q", tc.after, err, tc.want)
			}
		})
	}
}
