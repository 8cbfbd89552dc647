package place

import (
	"errors"
	"fmt"
	"slices"
)

// maxLocalRanks is the most ranks that PMIx can number on one host.
const maxLocalRanks = 1<<16 - 1

// ErrBusy means that a job must wait until other jobs free their slots.
var ErrBusy = errors.New("the slots are in use")

// A Program is one part of "a : b".
type Program struct {
	Count int    // ranks; 0 for one on each slot, or just one if there are other programs and no Hosts
	Hosts []Host // where it may run; nil for anywhere
}

// A Request is a job to be placed.
type Request struct {
	Programs []Program
	PerNode  int  // ranks on each host, in place of its slots; 0 to use the slots
	ByNode   bool // deal ranks to the hosts in turn, instead of filling one host first
}

// A Placement says where a job's ranks run.
type Placement struct {
	Counts []int   // ranks in each program
	Ranks  [][]int // for each host of the pool, its ranks in ascending order
}

// A candidate is a host that one program may use.
type candidate struct {
	index int // in the pool
	slots int // ranks that it is meant to take
	free  int // ranks that it can take now, within its slots
	limit int // ranks that it can take beyond them
	busy  bool
}

// Assign places req on pool, of which other jobs hold used[i] slots on host i.
// A job with more ranks than slots shares them out evenly, once no other job
// is on its hosts.
func Assign(pool []Host, used []int, req Request) (Placement, error) {
	p := Placement{Ranks: make([][]int, len(pool))}
	next := 0
	for _, program := range req.Programs {
		candidates, err := p.candidates(pool, used, program.Hosts, req.PerNode)
		if err != nil {
			return Placement{}, err
		}
		count := program.Count
		switch {
		case count != 0:
		case len(req.Programs) > 1 && program.Hosts == nil:
			count = 1
		default:
			for _, c := range candidates {
				count = min(count+c.slots, MaxRanks+1)
			}
		}
		if count < 1 || count > MaxRanks-next {
			return Placement{}, fmt.Errorf("a job has 1 to %d ranks", MaxRanks)
		}
		quotas, err := share(candidates, count, req)
		if err != nil {
			return Placement{}, err
		}
		for end := next + count; next < end; {
			for i, c := range candidates {
				for quotas[i] > 0 {
					p.Ranks[c.index] = append(p.Ranks[c.index], next)
					next++
					if quotas[i]--; req.ByNode {
						break
					}
				}
			}
		}
		p.Counts = append(p.Counts, count)
	}
	return p, nil
}

func (p Placement) candidates(pool []Host, used []int, hosts []Host, perNode int) ([]candidate, error) {
	if hosts == nil {
		hosts = pool
	}
	index := make(map[string]int, len(pool))
	for i, h := range pool {
		index[h.Name] = i
	}
	candidates := make([]candidate, 0, len(hosts))
	for _, h := range hosts {
		i, ok := index[h.Name]
		if !ok {
			return nil, fmt.Errorf("host %s has no running daemon; see gompi dvm status", h.Name)
		}
		if !h.Counted {
			h.Slots = pool[i].Slots
		}
		mine := len(p.Ranks[i])
		c := candidate{index: i, slots: h.Slots, limit: maxLocalRanks, busy: used[i] > 0}
		if perNode > 0 {
			c.slots, c.limit = perNode, min(c.limit, perNode)
		}
		if pool[i].MaxSlots > 0 {
			c.limit = min(c.limit, pool[i].MaxSlots)
		}
		c.limit = max(0, c.limit-mine)
		c.free = min(max(0, c.slots-mine), c.limit)
		if left := max(0, pool[i].Slots-used[i]-mine); c.busy && left < c.free {
			c.free = left
			if perNode > 0 {
				c.free = 0 // wait for all of them rather than take fewer
			}
		}
		candidates = append(candidates, c)
	}
	return candidates, nil
}

// share returns how many of count ranks each candidate takes.
func share(candidates []candidate, count int, req Request) ([]int, error) {
	quotas := make([]int, len(candidates))
	left := count
	// fill hands out at most step ranks to each host in turn, up to its room.
	fill := func(step int, room func(candidate) int) {
		for before := -1; left > 0 && left != before; {
			before = left
			for i, c := range candidates {
				n := min(step, left, room(c)-quotas[i])
				quotas[i] += n
				left -= n
			}
		}
	}
	step := count
	if req.ByNode {
		step = 1
	}
	fill(step, func(c candidate) int { return c.free })
	mustWait := left > 0 && slices.ContainsFunc(candidates, func(c candidate) bool { return c.busy })
	fill(1, func(c candidate) int { return c.limit })
	switch {
	case left > 0 && req.PerNode > 0:
		return nil, fmt.Errorf("%d ranks do not fit: at %d a node there is room for %d; add hosts or raise --ppn", count, req.PerNode, count-left)
	case left > 0:
		return nil, fmt.Errorf("%d ranks do not fit: the hosts have room for %d (max_slots, and at most %d each); add hosts", count, count-left, maxLocalRanks)
	case mustWait:
		return nil, ErrBusy
	}
	return quotas, nil
}

// Merge returns every host of lists once, with the most slots that any gives it.
func Merge(lists ...[]Host) []Host {
	var all []Host
	index := map[string]int{}
	for _, h := range slices.Concat(lists...) {
		if i, seen := index[h.Name]; !seen {
			index[h.Name], all = len(all), append(all, h)
		} else if h.Slots > all[i].Slots {
			all[i] = h
		}
	}
	return all
}
