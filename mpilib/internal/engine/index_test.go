package engine

import "testing"

func TestAnIndexSpreadsTheKeysThatProgramsUse(t *testing.T) {
	const n = 1 << 14
	for name, c := range map[string]struct {
		key   func(i int) uint64
		steps float64 // at most, for each search
	}{
		"consecutive tags": {func(i int) uint64 { return envelopeKey(3, i) }, 1},
		"strided tags":     {func(i int) uint64 { return envelopeKey(3, 1024*i) }, 1},
		"sources":          {func(i int) uint64 { return envelopeKey(i, 7) }, 2},
		"strided sources":  {func(i int) uint64 { return envelopeKey(64*i, 7) }, 2},
		"tags of sources":  {func(i int) uint64 { return envelopeKey(i/128, i%128) }, 2},
		"tag is source":    {func(i int) uint64 { return envelopeKey(i, i) }, 2},
	} {
		var x index[int]
		for i := range n {
			x.add(c.key(i), new(i), new(*entry[int]))
		}
		x.steps = 0
		for i := range n {
			if found := x.oldest(c.key(i)); found == nil || *found.item != i {
				t.Fatalf("%s: item %d was not found", name, i)
			}
		}
		if steps := float64(x.steps) / n; steps > c.steps {
			t.Errorf("%s: a search takes %.2f steps", name, steps)
		}
	}
}
