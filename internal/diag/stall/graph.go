package stall

import (
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/rankset"
)

// collective identifies a call that all members of a communicator must enter.
type collective struct {
	comm uint64
	call string
}

// waitGraph says who waits for whom. Ranks are indices into ranks.
type waitGraph struct {
	ranks   []Rank
	missing map[collective][]int // the members that have not entered
}

func newWaitGraph(ranks []Rank) waitGraph {
	g := waitGraph{ranks, map[collective][]int{}}
	for _, r := range ranks {
		for _, w := range r.waits() {
			c := collective{w.CommID, w.Call}
			if _, seen := g.missing[c]; seen || w.Members == "" {
				continue
			}
			members, _ := rankset.Parse(w.Members) // a bad list names nobody
			g.missing[c] = slices.DeleteFunc(members, func(member int) bool {
				return member >= len(ranks) || slices.ContainsFunc(ranks[member].waits(), func(other Wait) bool {
					return collective{other.CommID, other.Call} == c
				})
			})
		}
	}
	return g
}

// awaited returns the ranks that must act before w can end.
func (g waitGraph) awaited(w Wait) []int {
	if w.Members != "" {
		return g.missing[collective{w.CommID, w.Call}]
	}
	if w.Peer >= 0 && w.Peer < len(g.ranks) {
		return []int{w.Peer}
	}
	return nil
}

// cycle returns one cycle of waits among ranks idle for at least d, or nil.
// It takes time in proportion to the ranks and their waits.
func (g waitGraph) cycle(d time.Duration) []int {
	const onPath, cleared = 1, 2
	marks := make([]uint8, len(g.ranks))
	clearedCalls := map[collective]bool{}
	var path []int
	var visit func(rank int) []int
	visit = func(rank int) []int {
		if marks[rank] == onPath {
			return path[slices.Index(path, rank):]
		}
		if marks[rank] == cleared || !g.ranks[rank].waitsSince(d) {
			return nil
		}
		marks[rank], path = onPath, append(path, rank)
		for _, w := range g.ranks[rank].waits() {
			c := collective{w.CommID, w.Call}
			if clearedCalls[c] {
				continue
			}
			for _, next := range g.awaited(w) {
				if found := visit(next); found != nil {
					return found
				}
			}
			clearedCalls[c] = w.Members != ""
		}
		marks[rank], path = cleared, path[:len(path)-1]
		return nil
	}
	for rank := range g.ranks {
		if found := visit(rank); found != nil {
			return found
		}
	}
	return nil
}
