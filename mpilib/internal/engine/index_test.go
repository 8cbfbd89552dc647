package engine

import (
	"math/rand/v2"
	"slices"
	"testing"
)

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

func TestASearchPassesACollidingKeyInOneStep(t *testing.T) {
	const n = 1000
	var x index[int]
	x.reserve(n + 1)
	colliding := envelopeKey(3, len(x.buckets))
	if x.bucket(colliding) != x.bucket(envelopeKey(3, 0)) {
		t.Fatal("the two keys do not collide")
	}
	for i := range n {
		x.add(envelopeKey(3, 0), new(i), new(*entry[int]))
	}
	x.add(colliding, new(n), new(*entry[int]))
	x.steps = 0
	if found := x.oldest(colliding); *found.item != n || x.steps != 2 {
		t.Errorf("it found item %d in %d steps", *found.item, x.steps)
	}
}

func TestAnIndexKeepsEachKeysOrderAsItGrowsAndShrinks(t *testing.T) {
	type item struct{ entries *entry[item] }
	random := rand.New(rand.NewPCG(1, 1))
	var x index[item]
	keys, want := make([]uint64, 500), map[uint64][]*item{}
	for i := range keys {
		keys[i] = random.Uint64()
	}
	for _, length := range []int{10, 3 * keptBuckets, 20, keptBuckets, 0} {
		for x.length != length {
			key := keys[random.IntN(len(keys))]
			if items := want[key]; x.length < length && random.IntN(4) > 0 {
				added := new(item)
				x.add(key, added, &added.entries)
				want[key] = append(items, added)
			} else if len(items) > 0 {
				at := random.IntN(len(items))
				unindex(&items[at].entries)
				want[key] = slices.Delete(items, at, at+1)
			}
		}
		for _, key := range keys {
			if got := x.all(key); !slices.Equal(got, want[key]) {
				t.Fatalf("among %d items, a key has %v instead of %v", length, got, want[key])
			}
		}
	}
}
