package rankset

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestPhrase(t *testing.T) {
	var even []int
	for rank := 0; rank < 100; rank += 2 {
		even = append(even, rank)
	}
	for want, ranks := range map[string][]int{
		"no rank":     nil,
		"rank 3":      {3, 3},
		"ranks 3-4":   {4, 3},
		"ranks 0-2,5": {5, 0, 2, 1},
		"ranks 0,2,4,6,8,10,12,14,16,18,20,22,24,26,28,30,... (50 in all)": even,
	} {
		if got := Phrase(ranks); got != want {
			t.Errorf("Phrase(%v) = %q, want %q", ranks, got, want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for _, text := range []string{",", "1,", "-1", "2-1", "1-2-3", "a", " 1", "+1", "0-16777216", "99999999999"} {
		if ranks, err := Parse(text); err == nil {
			t.Errorf("Parse(%q) gave %d ranks, want an error", text, len(ranks))
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("0-2,5")
	f.Add("7,3-3,3")
	f.Fuzz(func(t *testing.T, text string) {
		ranks, err := Parse(text)
		if err != nil {
			return
		}
		again, err := Parse(Format(ranks))
		if err != nil || !slices.Equal(again, sortedSet(ranks)) {
			t.Errorf("%q came back as %v, %v", text, again, err)
		}
	})
}

func TestMapVectors(t *testing.T) {
	for want, nodeOf := range map[string][]int{
		"":                        nil,
		"0,3,2,1":                 {0, 0, 1, 1, 2, 2},
		"0,3,1,2":                 {0, 1, 2, 0, 1, 2},
		"0,2,2,2;0,1,1,1":         {0, 0, 1, 1, 0, 0, 1, 1, 0},
		"0,1,3,1;1,2,1,1":         {0, 0, 0, 1, 2},
		"2,1,1,1;0,1,1,1;2,1,1,1": {2, 0, 2},
	} {
		if got := NewMap(nodeOf).String(); got != want {
			t.Errorf("NewMap(%v) = %q, want %q", nodeOf, got, want)
		}
	}
}

func TestMapKeepsEveryLayout(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		nodes, plane, noise := 1+random.IntN(6), 1+random.IntN(4), random.IntN(3)
		nodeOf := make([]int, 1+random.IntN(60))
		for rank := range nodeOf {
			nodeOf[rank] = rank / plane % nodes
			if random.IntN(10) < noise {
				nodeOf[rank] = random.IntN(nodes)
			}
		}
		m, err := ParseMap(NewMap(nodeOf).String())
		if err != nil || m.Size() != len(nodeOf) || m.Nodes() != slices.Max(nodeOf)+1 {
			t.Fatalf("%v became %v, %v", nodeOf, m, err)
		}
		ranksOn := make([][]int, nodes)
		for rank, node := range nodeOf {
			ranksOn[node] = append(ranksOn[node], rank)
			if got := m.NodeOf(rank); got != node {
				t.Fatalf("%v: rank %d is on node %d", nodeOf, rank, got)
			}
		}
		for node, want := range ranksOn {
			if got := m.Ranks(node); !slices.Equal(got, want) {
				t.Fatalf("%v: node %d has %v", nodeOf, node, got)
			}
		}
	}
}

func TestParseMapRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"0,1,1":                        "not a block",
		"0,1,1,1,1":                    "not a block",
		"0,0,1,1":                      "empty or negative",
		"0,16777216,16777216,16777216": "at most 16777216",
		"0,4096,4096,1;0,1,1,1":        "at most 16777216",
	} {
		if _, err := ParseMap(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseMap(%q) = %v, want %q", text, err, want)
		}
	}
}

func FuzzParseMap(f *testing.F) {
	f.Add("0,2,2,2;0,1,1,1")
	f.Fuzz(func(t *testing.T, text string) {
		m, err := ParseMap(text)
		if err != nil || m.Size() == 0 {
			return
		}
		last := m.Size() - 1
		if m.Size() > MaxRanks || !slices.Contains(m.Ranks(m.NodeOf(last)), last) {
			t.Errorf("%q loses its last rank, %d", text, last)
		}
	})
}
