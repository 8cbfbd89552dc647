package head

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi-hpc/gompi/internal/job/hostlist"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/report"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// Where spawned ranks go. Nothing here touches the head.

const (
	maxSpawnedRanks = 1 << 20
	maxRanksPerNode = 1 << 12 // where the host sets no limit
)

// A pool is the hosts of the universe, while a job is placed on them.
type pool []*candidate

type candidate struct {
	Host
	node  *node // its server, if that has ranks
	ranks int   // of this step, those being placed included
}

// room is how many more ranks the host may take.
func (c *candidate) room() int {
	if c.Gone {
		return 0
	}
	return max(cmp.Or(c.MaxSlots, maxRanksPerNode)-c.ranks, 0)
}

// freeSlots is how many of those it is meant to take.
func (c *candidate) freeSlots() int {
	if c.Slots == 0 {
		return c.room()
	}
	return min(max(c.Slots-c.Taken-c.ranks, 0), c.room())
}

// isBetter prefers a free slot, then a host that needs no new server, and then the fewest ranks.
func (c *candidate) isBetter(other *candidate) bool {
	free := c.freeSlots() > 0
	switch {
	case free != (other.freeSlots() > 0):
		return free
	case free && (c.ranks > 0) != (other.ranks > 0):
		return c.ranks > 0
	}
	return c.ranks+c.Taken < other.ranks+other.Taken
}

// unserved lists the hosts that have been given ranks, and have no server.
func (p pool) unserved() pool {
	return slices.DeleteFunc(slices.Clone(p), func(c *candidate) bool { return c.node != nil || c.ranks == 0 })
}

// place returns the host of each new rank, and how many ranks each program gets.
func (p pool) place(apps []*wire.App) (hostOf []*candidate, counts []uint32, err error) {
	if len(apps) == 0 {
		return nil, nil, errors.New("the request names no program")
	}
	wanted := 0
	for _, app := range apps {
		if app.Count == 0 || app.Count > maxSpawnedRanks-uint32(wanted) {
			return nil, nil, fmt.Errorf("a spawned job must have from 1 to %d ranks, and each program at least one", maxSpawnedRanks)
		}
		wanted += int(app.Count)
	}
	for _, app := range apps {
		placed, err := p.placeApp(app)
		if err != nil {
			return nil, nil, err
		}
		hostOf = append(hostOf, placed...)
		counts = append(counts, uint32(len(placed)))
	}
	return hostOf, counts, nil
}

func (p pool) placeApp(app *wire.App) ([]*candidate, error) {
	turns, err := p.readHosts(app.Hosts)
	if err != nil {
		return nil, err
	}
	room, free := 0, 0
	for _, c := range p {
		if turns == nil || slices.ContainsFunc(turns, func(t turn) bool { return t.host == c }) {
			room += c.room()
			free += c.freeSlots()
		}
	}
	count, err := softCount(app.Soft, int(app.Count), free)
	switch {
	case err != nil:
		return nil, err
	case count > room:
		return nil, noRoomError(count, room, app.Hosts)
	case turns != nil:
		return deal(turns, count), nil
	}
	return p.fill(count), nil
}

// fill gives each rank the best host. The ranks of one host are consecutive.
func (p pool) fill(count int) (hostOf []*candidate) {
	added := map[*candidate]int{}
	for range count {
		var best *candidate
		for _, c := range p {
			if c.room() > 0 && (best == nil || c.isBetter(best)) {
				best = c
			}
		}
		best.ranks++
		added[best]++
	}
	for _, c := range p {
		hostOf = append(hostOf, slices.Repeat([]*candidate{c}, added[c])...)
	}
	return hostOf
}

// A turn is an entry of the key host.
type turn struct {
	host  *candidate
	ranks int
}

// deal goes round the turns until every rank has a host.
func deal(turns []turn, count int) (hostOf []*candidate) {
	for i := 0; len(hostOf) < count; i++ {
		t := turns[i%len(turns)]
		taken := min(t.ranks, t.host.room(), count-len(hostOf))
		t.host.ranks += taken
		hostOf = append(hostOf, slices.Repeat([]*candidate{t.host}, taken)...)
	}
	return hostOf
}

// readHosts reads the key host, such as "a,b:4,n[1-3]:2".
func (p pool) readHosts(list string) (turns []turn, err error) {
	for _, entry := range hostlist.Split(list) {
		names, countText, counted := strings.Cut(strings.TrimSpace(entry), ":")
		count := 1
		if counted {
			count, _ = strconv.Atoi(countText)
		}
		expanded, err := hostlist.Expand(names)
		if err != nil || count < 1 || len(turns)+len(expanded) > hostlist.MaxHosts {
			return nil, fmt.Errorf("the info key host has %.80q, which is not NAME or NAME:COUNT", entry)
		}
		for _, name := range expanded {
			host := p.find(name)
			if host == nil {
				return nil, fmt.Errorf("the info key host names %.80s, which is not among the job's hosts, %s", name, report.NodesText(p.names()))
			}
			turns = append(turns, turn{host, count})
		}
	}
	return turns, nil
}

// find prefers the very name to one with a domain more or less.
func (p pool) find(name string) *candidate {
	i := slices.IndexFunc(p, func(c *candidate) bool { return c.Name == name })
	if i < 0 {
		i = slices.IndexFunc(p, func(c *candidate) bool { return hostlist.SameHost(c.Name, name) })
	}
	if i < 0 {
		return nil
	}
	return p[i]
}

func (p pool) names() (names []string) {
	for _, c := range p {
		names = append(names, c.Name)
	}
	return names
}
