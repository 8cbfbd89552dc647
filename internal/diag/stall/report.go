package stall

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/hostlist"
	"github.com/gompi-hpc/gompi/internal/job/rankset"
)

// Format is the version of a Report's JSON form. Fields may be added within a version.
const Format = 1

// A wait shorter than this is ordinary traffic, and two ranks caught in it at once are no cycle.
const briefWait = 250 * time.Millisecond

// The states of a Group.
const (
	waiting  = "waiting"
	outside  = "outside"
	finished = "finished"
	unknown  = "unknown"
)

// Report says what every rank of a job is doing. Sets of ranks are world ranks, written as "0-2,5".
type Report struct {
	Format int    `json:"format"`
	Job    string `json:"job"`
	Size   int    `json:"size"`
	// IdleSeconds is how long ago any rank last made progress.
	IdleSeconds float64 `json:"idle_seconds"`
	Groups      []Group `json:"groups"`
	// In Cycle each rank waits for the next, and the last for the first. None has moved for CycleSeconds.
	Cycle        []int   `json:"cycle,omitempty"`
	CycleSeconds float64 `json:"cycle_seconds,omitempty"`
	Stacks       []Stack `json:"stacks,omitempty"`
}

// Group is a set of ranks that do the same thing. A rank with several blocked goroutines is in several groups.
type Group struct {
	Ranks string `json:"ranks"`
	Hosts string `json:"hosts"`
	Doing
	// Peers is whom a point-to-point call waits for: ranks, "any", or a distance such as "+1".
	Peers string `json:"peers,omitempty"`
	// Missing is who has not entered a collective.
	Missing string `json:"missing,omitempty"`
	// Odd marks the likeliest place to look.
	Odd bool `json:"odd,omitempty"`
}

// Doing is what the ranks of a group have in common.
type Doing struct {
	State    string `json:"state"`
	Call     string `json:"call,omitempty"`
	Comm     string `json:"comm,omitempty"`
	Sending  bool   `json:"sending,omitempty"`
	Polling  bool   `json:"polling,omitempty"`
	Tag      string `json:"tag,omitempty"`
	Source   string `json:"source,omitempty"`
	Activity string `json:"activity,omitempty"` // what a rank of another MPI does, in state "outside"
	Known    string `json:"known,omitempty"`    // the launcher's words, in state "unknown"
}

// members is a group while it is being gathered.
type members struct {
	Doing
	ranks, peers []int // in step; peers only for point-to-point calls
	missing      []int
}

// NewReport groups ranks, which must be the whole world in order.
func NewReport(job string, ranks []Rank) Report {
	graph := newWaitGraph(ranks)
	idle, _ := LeastIdle(ranks)
	r := Report{Format: Format, Job: job, Size: len(ranks), IdleSeconds: idle.Seconds(), Stacks: mergeStacks(ranks)}
	r.Cycle = graph.cycle(briefWait)
	if r.Cycle != nil {
		var inCycle []Rank
		for _, rank := range r.Cycle {
			inCycle = append(inCycle, ranks[rank])
		}
		cycleIdle, _ := LeastIdle(inCycle)
		r.CycleSeconds = cycleIdle.Seconds()
	}
	groups := graph.groups()
	odd := graph.oddGroups(groups)
	for _, m := range groups {
		var hosts []string
		for _, rank := range m.ranks {
			hosts = append(hosts, ranks[rank].Host)
		}
		slices.SortFunc(hosts, func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
		r.Groups = append(r.Groups, Group{
			Ranks: rankset.Format(m.ranks), Hosts: hostlist.Compress(slices.Compact(hosts)), Doing: m.Doing,
			Peers: m.describePeers(len(ranks)), Missing: rankset.Format(m.missing), Odd: slices.Contains(odd, m),
		})
	}
	return r
}

// LeastIdle returns how long ago any rank last made progress, if that is known of any.
func LeastIdle(ranks []Rank) (least time.Duration, found bool) {
	for _, r := range ranks {
		if r.State != nil && !r.Unwatched && (!found || r.State.Idle < least) {
			least, found = r.State.Idle, true
		}
	}
	return least, found
}

// stalledFor is how long the job, or a cycle within it, has been stuck.
func (r Report) stalledFor() time.Duration {
	return time.Duration(max(r.IdleSeconds, r.CycleSeconds) * float64(time.Second))
}

// groups returns the largest group first.
func (g waitGraph) groups() []*members {
	var all []*members
	byDoing := map[Doing]*members{}
	join := func(rank int, d Doing) *members {
		m := byDoing[d]
		if m == nil {
			m = &members{Doing: d}
			byDoing[d], all = m, append(all, m)
		}
		m.ranks = append(m.ranks, rank)
		return m
	}
	counted := map[collective]*members{}
	for _, r := range g.ranks {
		switch {
		case r.State == nil && r.Answers:
			join(r.Rank, Doing{State: unknown, Known: "not answering; perhaps stopped, or in a debugger"})
		case r.State == nil:
			join(r.Rank, Doing{State: unknown, Known: r.Known})
		case r.State.Finished:
			join(r.Rank, Doing{State: finished})
			continue
		case len(r.State.Waits) == 0:
			join(r.Rank, Doing{State: outside, Activity: r.State.Outside, Source: r.State.Source})
		}
		for _, w := range r.waits() {
			m := join(r.Rank, Doing{State: waiting, Call: w.Call, Comm: w.Comm, Sending: w.Sending, Polling: w.Polling, Tag: describeTag(w.Tag), Source: w.Source})
			if c := (collective{w.CommID, w.Call}); w.Members == "" {
				m.peers = append(m.peers, w.Peer)
			} else if counted[c] != m {
				counted[c], m.missing = m, append(m.missing, g.missing[c]...)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b *members) int { return cmp.Compare(b.size(), a.size()) })
	return all
}

func (m *members) size() int { return len(slices.Compact(slices.Clone(m.ranks))) }

func describeTag(tag int) string {
	switch tag {
	case Any:
		return "any"
	case None:
		return ""
	}
	return strconv.Itoa(tag)
}

func (m *members) describePeers(worldSize int) string {
	if len(m.peers) != len(m.ranks) || slices.Contains(m.peers, None) {
		return ""
	}
	if slices.Contains(m.peers, Any) {
		return "any"
	}
	distance := func(i int) int { return (m.peers[i] - m.ranks[i] + worldSize) % worldSize }
	even := m.size() > 2
	for i := range m.peers {
		even = even && distance(i) == distance(0)
	}
	switch d := distance(0); {
	case !even:
		return rankset.Format(m.peers)
	case d > worldSize/2:
		return strconv.Itoa(d - worldSize)
	default:
		return fmt.Sprintf("%+d", d)
	}
}

// oddGroups picks the ranks that others wait for and that wait for nothing themselves.
// Failing that, it picks the one smallest group.
func (g waitGraph) oddGroups(groups []*members) (odd []*members) {
	odd = g.minorityOutside(groups)
	if len(odd) > 0 {
		return odd
	}
	awaited := make([]bool, len(g.ranks))
	for _, m := range groups {
		for _, rank := range slices.Concat(m.peers, m.missing) {
			if rank >= 0 && rank < len(awaited) {
				awaited[rank] = true
			}
		}
	}
	for _, m := range groups {
		if m.State != waiting && slices.ContainsFunc(m.ranks, func(rank int) bool { return awaited[rank] }) {
			odd = append(odd, m)
		}
	}
	if last := len(groups) - 1; len(odd) == 0 && last > 0 && groups[last].size() < groups[last-1].size() {
		return groups[last:]
	}
	return odd
}

// minorityOutside serves jobs whose waits name no peers, as those of other MPIs. It returns
// the groups that do not wait, unless they outnumber the ranks that do.
func (g waitGraph) minorityOutside(groups []*members) []*members {
	balance := 0
	for _, r := range g.ranks {
		switch {
		case r.Answers:
			return nil
		case len(r.waits()) > 0:
			balance++
		default:
			balance--
		}
	}
	if balance < 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(groups), func(m *members) bool { return m.State == waiting })
}
