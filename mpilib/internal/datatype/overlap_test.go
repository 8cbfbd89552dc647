package datatype

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestConflictAndSameMatchTheSetModel(t *testing.T) {
	memory, conflicts := make([]byte, 1<<16), 0
	for seed := range uint64(5000) {
		rng := rand.New(rand.NewPCG(seed, 0))
		accesses := make([]Access, 2+rng.IntN(4))
		touched := make([][]int, len(accesses))
		for i := range accesses {
			l, offsets := randomTree(rng, 3)
			base := rng.IntN(200)
			accesses[i] = Access{Memory: memory[base:], Layout: l, Written: rng.IntN(2) == 0}
			for _, offset := range offsets {
				touched[i] = append(touched[i], base+offset)
			}
		}
		clash := func(i, j int) bool {
			shared := slices.ContainsFunc(touched[i], func(at int) bool { return slices.Contains(touched[j], at) })
			return shared && (accesses[i].Written || accesses[j].Written)
		}
		want := false
		for j := range accesses {
			for i := range j {
				want = want || clash(i, j)
			}
		}
		i, j, found := Conflict(accesses)
		if found != want || found && (i >= j || !clash(i, j)) {
			t.Fatalf("seed %d: got %d, %d, %v, want %v", seed, i, j, found, want)
		}
		if found {
			conflicts++
		}

		if got, want := Same(accesses[0], accesses[1]), slices.Equal(touched[0], touched[1]); got != want {
			t.Fatalf("seed %d: Same is %v", seed, got)
		}
		var singles []Part
		for _, at := range touched[0] {
			singles = append(singles, Part{at, Bytes(1)})
		}
		if !Same(accesses[0], Access{Memory: memory, Layout: Join(singles...)}) {
			t.Fatalf("seed %d: a layout differs from the list of its bytes", seed)
		}
	}
	if conflicts < 500 || conflicts > 4500 {
		t.Errorf("%d of the trials had a conflict, so one outcome was hardly tried", conflicts)
	}
}
