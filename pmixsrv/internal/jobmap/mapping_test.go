package jobmap

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/rankset"
)

// placeByMapping reads a mapping as MPICH does.
func placeByMapping(text string, size int) (nodeOf []int) {
	triples := strings.Split(strings.TrimPrefix(text, "(vector,("), "),(")
	for i := 0; len(nodeOf) < size; i++ {
		var first, nodes, perNode int
		if _, err := fmt.Sscanf(triples[i%len(triples)], "%d,%d,%d", &first, &nodes, &perNode); err != nil {
			return nil
		}
		for node := range nodes {
			nodeOf = append(nodeOf, slices.Repeat([]int{first + node}, perNode)...)
		}
	}
	return nodeOf[:size]
}

func TestProcessMapping(t *testing.T) {
	for want, blocks := range map[string][]rankset.Block{
		"(vector,(0,1000,64))":     {{Nodes: 1000, PerNode: 64, Rounds: 1}},
		"(vector,(0,1000,1))":      {{Nodes: 1000, PerNode: 1, Rounds: 500}, {Nodes: 7, PerNode: 1, Rounds: 1}},
		"(vector,(0,1,3),(1,1,2))": {{FirstNode: 5, Nodes: 1, PerNode: 3, Rounds: 1}, {FirstNode: 2, Nodes: 1, PerNode: 2, Rounds: 1}},
		"":                         {{Nodes: 3, PerNode: 1, Rounds: 500}, {Nodes: 2, PerNode: 1, Rounds: 2}},
	} {
		m, err := rankset.FromBlocks(blocks...)
		if got := ProcessMapping(m); got != want || err != nil {
			t.Errorf("%v: got %q, %v; want %q", blocks, got, err, want)
		}
	}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 3))
		period, nodes := make([]int, 1+random.IntN(30)), 0
		for i := range period {
			period[i] = random.IntN(min(nodes+1, 5))
			nodes = max(nodes, period[i]+1)
		}
		want := append(slices.Repeat(period, 1+random.IntN(3)), period[:random.IntN(len(period))]...)
		text := ProcessMapping(rankset.NewMap(want))
		if text == "" || !slices.Equal(placeByMapping(text, len(want)), want) {
			t.Fatalf("seed %d: %q does not describe %v", seed, text, want)
		}
	}
}
