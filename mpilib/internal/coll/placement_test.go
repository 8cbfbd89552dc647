package coll

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/rankset"
)

func over(p *placement) *hierarchy { return &hierarchy{placement: p} }

func TestALayoutGivesThePlacementThatItsRanksDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	compared := 0
	for range 5000 {
		parts := make([]rankset.Block, 1+random.IntN(4))
		for i := range parts {
			parts[i] = rankset.Block{
				FirstNode: random.IntN(1 + 3*i), Nodes: 1 + random.IntN(4), PerNode: 1 + random.IntN(3), Rounds: 1 + random.IntN(2),
			}
		}
		layout, err := rankset.FromBlocks(parts...)
		if err != nil {
			t.Fatal(err)
		}
		rank := random.IntN(layout.Size())
		got, want := placeJob(rank, layout), placeRanks(rank, layout.Size(), layout.NodeOf)
		if got == nil {
			continue
		}
		compared++
		same := got.nodes == want.nodes && got.mostLocal == want.mostLocal && got.consecutive == want.consecutive &&
			got.localRank == want.localRank && slices.Equal(got.local, want.local) &&
			slices.Equal(over(got).ranges(), over(want).ranges()) && slices.Equal(over(got).ranksByNode(), over(want).ranksByNode())
		if !same {
			t.Fatalf("rank %d of %v: got %+v, want %+v", rank, layout, got, want)
		}
		for node, places := range over(want).ranges() {
			first := over(want).ranksByNode()[places.Start]
			if got.firstRank(node) != first || want.firstRank(node) != first {
				t.Fatalf("%v: node %d starts at rank %d and %d, want %d", layout, node, got.firstRank(node), want.firstRank(node), first)
			}
		}
	}
	if compared < 1000 {
		t.Errorf("only %d layouts were regular", compared)
	}
}

func TestRowsAndColumnsArePlacedInConstantRoom(t *testing.T) {
	const size, rank = 1000, 500
	for name, hostOf := range map[string]func(rank int) int{
		"a row that starts within a node": func(r int) int { return (4002 + r) / 4 },
		"a column":                        func(r int) int { return (1 + 1000*r) / 4 },
		"a row of a cyclic job":           func(r int) int { return (30 + r) % 100 },
		"a row backwards":                 func(r int) int { return (size - r) / 4 },
	} {
		want := placeRanks(rank, size, hostOf)
		got := want.compact(rank)
		if len(got.firstRanks) > 3 {
			t.Errorf("%s keeps %d entries", name, len(got.firstRanks))
		}
		if !slices.Equal(got.local, want.local) || !slices.Equal(over(got).ranksByNode(), over(want).ranksByNode()) ||
			got.consecutive != want.consecutive {
			t.Errorf("%s is placed differently", name)
		}
	}
}
