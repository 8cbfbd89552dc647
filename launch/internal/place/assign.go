package place

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gompi-hpc/gompi/internal/job/hardware"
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
	Policy
}

// A Placement says where a job's ranks run.
type Placement struct {
	Counts []int             // ranks in each program
	Ranks  [][]int           // for each host of the pool, its ranks in ascending order
	CPUs   [][]hardware.CPUs // for each host, those of each of its ranks; nil if they are unbound
}

// A candidate is a host that one program may use.
type candidate struct {
	index int // in the pool
	slots int // ranks that it is meant to take
	free  int // ranks that it can take now, within its slots
	limit int // ranks that it can take beyond them
	turn  int // ranks that it takes before the next host does
	busy  bool
}

// Assign places req on pool, of which other jobs hold used[i] slots on host i.
// A job with more ranks than slots shares them out evenly, once no other job
// is on its hosts.
func Assign(pool []Host, used []int, req Request) (Placement, error) {
	if req.Pins != nil {
		return assignPinned(pool, used, req)
	}
	p := Placement{Ranks: make([][]int, len(pool)), CPUs: make([][]hardware.CPUs, len(pool))}
	next := 0
	for _, program := range req.Programs {
		candidates, err := p.candidates(pool, used, program.Hosts, req.Policy)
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
		if count == 0 && len(candidates) > 0 {
			count = 1 // no host can hold a rank, and share says why
		}
		if count < 1 || count > MaxRanks-next {
			return Placement{}, fmt.Errorf("a job has 1 to %d ranks", MaxRanks)
		}
		quotas, err := share(candidates, count, req.Policy)
		if err != nil {
			return Placement{}, err
		}
		for end := next + count; next < end; {
			for i, c := range candidates {
				for quotas[i] > 0 {
					p.Ranks[c.index] = append(p.Ranks[c.index], next)
					next++
					quotas[i]--
					if req.ByNode {
						break
					}
				}
			}
		}
		p.Counts = append(p.Counts, count)
	}
	if req.NeedsMachines() || req.RankBy != "" {
		err := p.bind(pool, req.Policy)
		return p, err
	}
	return p, nil
}

func (p Placement) candidates(pool []Host, used []int, hosts []Host, policy Policy) ([]candidate, error) {
	if hosts == nil {
		hosts = pool
	}
	index := indexByName(pool)
	candidates := make([]candidate, 0, len(hosts))
	for _, h := range hosts {
		i, ok := index[h.Name]
		if !ok {
			return nil, fmt.Errorf("host %s has no running daemon; see gompi dvm status", h.Name)
		}
		if !h.Counted {
			h.Slots = pool[i].Slots
		}
		c, err := newCandidate(pool[i], h.Slots, used[i], len(p.Ranks[i]), policy)
		if err != nil {
			return nil, err
		}
		c.index = i
		candidates = append(candidates, c)
	}
	return candidates, nil
}

func indexByName(pool []Host) map[string]int {
	index := make(map[string]int, len(pool))
	for i, h := range pool {
		index[h.Name] = i
	}
	return index
}

// newCandidate offers a program so many slots of host, on which other jobs have used ranks and this one has mine.
func newCandidate(host Host, slots, used, mine int, policy Policy) (candidate, error) {
	fit, err := policy.fit(host)
	if err != nil {
		return candidate{}, err
	}
	c := candidate{slots: min(slots, fit.room), limit: maxLocalRanks, turn: fit.turn, busy: used > 0}
	if fit.perNode > 0 {
		c.slots, c.limit = fit.perNode, min(c.limit, fit.perNode)
	}
	if host.MaxSlots > 0 {
		c.limit = min(c.limit, host.MaxSlots)
	}
	if policy.NoOversubscribe {
		c.limit = min(c.limit, slots)
	}
	if policy.exclusive() {
		c.limit = min(c.limit, fit.room)
	}
	c.limit = max(0, c.limit-mine)
	c.free = min(max(0, c.slots-mine), c.limit)
	if left := max(0, min(host.Slots-used, fit.roomNow)-mine); c.busy && left < c.free {
		c.free = left
		if fit.perNode > 0 {
			c.free = 0 // wait for all of them rather than take fewer
		}
	}
	return c, nil
}

// share returns how many of count ranks each candidate takes.
func share(candidates []candidate, count int, policy Policy) ([]int, error) {
	quotas := make([]int, len(candidates))
	left := count
	// fill hands out ranks to each host in turn, up to its room.
	fill := func(offer func(candidate) (turn, room int)) {
		for before := -1; left > 0 && left != before; {
			before = left
			for i, c := range candidates {
				turn, room := offer(c)
				n := min(turn, left, room-quotas[i])
				quotas[i] += n
				left -= n
			}
		}
	}
	fill(func(c candidate) (int, int) { return c.turn, c.free })
	mustWait := left > 0 && slices.ContainsFunc(candidates, func(c candidate) bool { return c.busy })
	fill(func(c candidate) (int, int) { return 1, c.limit })
	switch {
	case left > 0:
		return nil, doNotFit(count, count-left, policy)
	case mustWait:
		return nil, ErrBusy
	}
	return quotas, nil
}

func doNotFit(count, room int, p Policy) error {
	problem := fmt.Sprint(count, " ranks do not fit")
	if count == 1 {
		problem = "the rank does not fit"
	}
	switch {
	case p.NoOversubscribe:
		return fmt.Errorf("%s: the hosts have room for %d; add slots, or leave out NOOVERSUBSCRIBE", problem, room)
	case p.PerNode > 0:
		return fmt.Errorf("%s: at %d a node there is room for %d; add hosts or raise --ppn", problem, p.PerNode, room)
	case p.PerObject > 0:
		return fmt.Errorf("%s: at %d a %s there is room for %d; add hosts or raise the number", problem, p.PerObject, p.MapBy, room)
	case p.NoOverload:
		return fmt.Errorf("%s: the hosts have CPUs for %d; add hosts, or leave out no-overload", problem, room)
	case p.exclusive():
		return fmt.Errorf("%s: with %s each, within a %s, there is room for %d; add hosts, lower PE, or add --oversubscribe to let ranks share CPUs",
			problem, plural(p.PE, p.bindLevel()), p.mapLevel(), room)
	}
	return fmt.Errorf("%s: the hosts have room for %d (max_slots, and at most %d each); add hosts", problem, room, maxLocalRanks)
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
