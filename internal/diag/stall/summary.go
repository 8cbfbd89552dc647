package stall

import (
	"encoding/json"

	"github.com/gompi-hpc/gompi/internal/job/rankset"
)

// maxKinds bounds a Summary. Ranks in yet other states are left without their details.
const maxKinds = 1024

// Summary is what servers know of some ranks, with one entry for each distinct status.
type Summary []Alike

// Alike is a set of ranks with one status. State.Idle is the least among them, and State.Waited the most.
type Alike struct {
	Ranks string `json:"ranks"`
	Status
}

// Merge joins the entries that differ only in their ranks and times.
func Merge(entries Summary) Summary {
	var merged Summary
	var members [][]int
	byKey := map[string]int{}
	for _, e := range entries {
		key := e.key()
		if _, seen := byKey[key]; !seen && len(merged) >= maxKinds {
			e.Status = e.brief()
			key = e.key()
		}
		i, seen := byKey[key]
		if !seen {
			i = len(merged)
			byKey[key] = i
			merged = append(merged, e)
			members = append(members, nil)
		}
		if e.State != nil {
			state := *merged[i].State
			state.Idle, state.Waited = min(state.Idle, e.State.Idle), max(state.Waited, e.State.Waited)
			merged[i].State = &state
		}
		ranks, _ := rankset.Parse(e.Ranks) // a bad set names nobody
		members[i] = append(members[i], ranks...)
	}
	for i := range merged {
		merged[i].Ranks = rankset.Format(members[i])
	}
	return merged
}

// Fill gives the world's ranks their statuses, and lists those that got one.
func (s Summary) Fill(world []Rank) (filled []int) {
	for _, e := range s {
		ranks, _ := rankset.Parse(e.Ranks) // a bad set names nobody
		for _, rank := range ranks {
			if rank < len(world) {
				world[rank].Status = e.Status
				filled = append(filled, rank)
			}
		}
	}
	return filled
}

func (s Status) key() string {
	if s.State != nil {
		state := *s.State
		state.Idle, state.Waited = 0, 0
		s.State = &state
	}
	key, _ := json.Marshal(s) // cannot fail
	return string(key)
}

// brief keeps only what decides whether the job has stalled.
func (s Status) brief() Status {
	brief := Status{Known: "in one of too many states to list", Answers: s.Answers, Unwatched: s.Unwatched}
	if s.State != nil {
		brief.State = &State{Idle: s.State.Idle, Waited: s.State.Waited}
		if len(s.State.Waits) > 0 {
			brief.State.Waits = []Wait{{Call: s.State.Waits[0].Call, Peer: None, Tag: None}}
		}
	}
	return brief
}
