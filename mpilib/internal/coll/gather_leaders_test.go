package coll

import (
	"context"
	"runtime"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/rankset"
)

// failedHierarchy returns a rank's level in a call that has failed. It takes every step, but its transfers do nothing.
func failedHierarchy(rank int, p *placement) *hierarchy {
	r := &Runner{}
	r.call.Err = context.Canceled
	r.all = group{run: r, rank: rank, size: p.ranks}
	h := &hierarchy{group: &r.all, placement: p}
	node := h.nodeGroup()
	h.node = &node
	h.leaders = group{run: r, rank: p.nodeOf(rank), size: p.nodes, leadersOf: p}
	return h
}

func allocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestOnlyTheRootOfAGatherOrScatterPaysForAllRanks(t *testing.T) {
	const nodes, node = 1 << 18, 1004             // which relays four nodes if the root is on the first
	const mostBytes, mostLookups = 2 * nodes, 100 // room for its own node, but not for a list
	for name, parts := range map[string][]rankset.Block{
		"block":  {{Nodes: nodes, PerNode: 4, Rounds: 1}},
		"cyclic": {{Nodes: nodes, PerNode: 1, Rounds: 4}},
		"uneven": {{Nodes: node + 2, PerNode: 4, Rounds: 1}, {FirstNode: node + 2, Nodes: nodes, PerNode: 3, Rounds: 1}},
	} {
		layout, err := rankset.FromBlocks(parts...)
		if err != nil {
			t.Fatal(err)
		}
		rank := layout.Ranks(node)[0]
		for _, root := range layout.Ranks(0)[:2] {
			for _, length := range []int{8, directFrom / 2} { // whose bundles go up a tree, and straight
				p := placeJob(rank, layout)
				lookups := countLookups(p)
				h := failedHierarchy(rank, p)
				block := make([]byte, length)
				calls := func() {
					h.run.used = 0
					h.gather(nil, block, root)
					h.scatter(block, nil, root)
				}
				allocated := allocatedBy(calls)
				if allocated > mostBytes || *lookups > mostLookups {
					t.Errorf("%s, root %d, blocks of %d bytes: a leader allocated %d bytes and looked at the layout %d times",
						name, root, length, allocated, *lookups)
				}
				if warm := testing.AllocsPerRun(100, calls); warm > 0 {
					t.Errorf("%s, root %d, blocks of %d bytes: warm calls make %v allocations", name, root, length, warm)
				}
			}
		}
	}
}

// countLookups stands in for a clock, which a loaded machine would upset.
func countLookups(p *placement) *int {
	lookups := new(int)
	counted := func(f func(int) int) func(int) int {
		return func(i int) int {
			*lookups++
			return f(i)
		}
	}
	p.nodeOf = counted(p.nodeOf)
	p.ranksBefore = counted(p.ranksBefore)
	return lookups
}
