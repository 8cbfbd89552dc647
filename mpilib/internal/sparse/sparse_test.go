package sparse

import (
	"math/rand/v2"
	"testing"
)

func TestATableHoldsWhatAMapDoes(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		span, stride := 1+random.IntN(300), 1+random.IntN(1<<random.IntN(20))
		var table Table[int]
		model := map[int]*int{}
		for range 1000 {
			index := random.IntN(span) * stride
			if random.IntN(3) == 0 {
				table.Set(index, nil)
				delete(model, index)
			} else {
				table.Set(index, &index)
				model[index] = &index
			}
			if other := random.IntN(span)*stride - random.IntN(2); table.Get(other) != model[other] {
				t.Fatalf("seed %d: the entry at %d is wrong", seed, other)
			}
		}
		for index := range table.Values() {
			if model[*index] != index {
				t.Fatalf("seed %d: %d is listed twice, or after its removal", seed, *index)
			}
			delete(model, *index)
		}
		if len(model) > 0 {
			t.Fatalf("seed %d: %d entries are not listed", seed, len(model))
		}
	}
}

func TestRemovedEntriesTakeNoMemoryForLong(t *testing.T) {
	var table Table[int]
	for index := range 10000 {
		table.Set(index, &index)
		table.Set(index, nil)
	}
	if len(table.slots) > 16 {
		t.Errorf("an empty table has %d slots", len(table.slots))
	}
}

func TestTheRanksOfASmallJobAreFoundAtOnce(t *testing.T) {
	var table Table[int]
	for rank := range 1024 {
		table.Set(rank, &rank)
		for i, s := range table.slots {
			if s.key != 0 && int(s.key*golden>>table.shift) != i {
				t.Fatalf("among %d ranks, rank %d is not in its first slot", rank+1, s.key-1)
			}
		}
	}
}
