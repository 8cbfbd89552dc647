package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/execargs"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/launch/internal/boot"
	"github.com/gompi-hpc/gompi/launch/internal/place"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
	"github.com/gompi-hpc/gompi/pmixsrv"
)

// lastServerTime is how long a host's new server waits for the end of the one before it.
const lastServerTime = 10 * time.Second

var errJobEnding = errors.New("the job is ending")

// A universe is the hosts that the user gave a job. It implements pmixsrv.Universe, and its exported
// methods take the controller's lock. A host costs nothing until ranks are spawned on it.
type universe struct {
	job    *job
	hosts  []place.Host
	shares map[*node]*share // of the hosts where the job runs
	ctx    context.Context  // ends with the job
	cancel context.CancelFunc

	name string // the job's
}

// A share is what a job has on a host, from the Start there until the Exits.
type share struct {
	slots int
	ended chan struct{}
}

func newUniverse(j *job, name string, pool []*node) *universe {
	u := &universe{job: j, name: name, shares: map[*node]*share{}}
	u.ctx, u.cancel = context.WithCancel(context.Background())
	var whole []place.Host
	slots := map[string]int{}
	for _, n := range pool {
		whole = append(whole, n.Host)
		slots[n.Name] = n.Slots
	}
	var lists [][]place.Host
	for _, p := range j.submit.Programs {
		named := wire.PlaceHosts(p.Hosts)
		for i, host := range named {
			if !host.Counted {
				named[i].Slots = slots[host.Name]
			}
		}
		if named == nil {
			named = whole
		}
		lists = append(lists, named)
	}
	u.hosts = append(place.Merge(lists...), wire.PlaceHosts(j.submit.SpareHosts)...)
	j.submit.SpareHosts = nil // no daemon needs them
	return u
}

// size counts the slots.
func (u *universe) size() (slots int) {
	for _, host := range u.hosts {
		slots = min(slots+host.Slots, place.MaxRanks)
	}
	return slots
}

// hold takes slots for as long as the job runs on n.
func (u *universe) hold(n *node, slots int) {
	u.shares[n] = &share{slots, make(chan struct{})}
	n.used += slots
}

func (u *universe) release(n *node) {
	n.used -= u.shares[n].slots
	close(u.shares[n].ended)
	delete(u.shares, n)
}

func (u *universe) Hosts() (hosts []pmixsrv.Host) {
	c := u.job.c
	c.mu.Lock()
	defer c.mu.Unlock()
	nodes := c.nodesByName()
	for _, given := range u.hosts {
		host := pmixsrv.Host{Name: given.Name, Slots: given.Slots, MaxSlots: given.MaxSlots}
		if n := nodes[given.Name]; n != nil {
			host.MaxSlots = n.MaxSlots
			host.Gone = n.lost || n.draining && u.shares[n] == nil
			host.Taken = max(given.Slots-n.Slots+u.usedByOthers(n), 0)
		}
		hosts = append(hosts, host)
	}
	return hosts
}

func (u *universe) usedByOthers(n *node) int {
	if own := u.shares[n]; own != nil {
		return n.used - own.slots
	}
	return n.used
}

func (c *Controller) nodesByName() map[string]*node {
	nodes := make(map[string]*node, len(c.nodes))
	for _, n := range c.nodes {
		nodes[n.Name] = n
	}
	return nodes
}

func (u *universe) StartServers(wanted []pmixsrv.Share) ([]pmixsrv.Relay, error) {
	j := u.job
	j.c.mu.Lock()
	defer j.c.mu.Unlock()
	if err := u.startDaemons(wanted); err != nil {
		return nil, err
	}
	nodes := j.c.nodesByName()
	for _, w := range wanted {
		if err := u.awaitLastServer(nodes[w.Host]); err != nil {
			return nil, err
		}
	}
	gone := func(w pmixsrv.Share) bool { return nodes[w.Host].lost || nodes[w.Host].draining }
	if i := slices.IndexFunc(wanted, gone); i >= 0 {
		return nil, fmt.Errorf("the daemon on %s has gone or got SIGTERM", wanted[i].Host)
	}
	if j.ended || j.killed {
		return nil, errJobEnding
	}
	var relays []pmixsrv.Relay
	for _, w := range wanted {
		n := nodes[w.Host]
		index := j.relay.add(n)
		j.ranks[n] = nil
		j.startOn(n, &wire.Start{Node: index}, w.Ranks)
		j.relay.tellOfDropped(n)
		relays = append(relays, j.relay.servers[index].atHead)
	}
	return relays, nil
}

// startDaemons starts those that the hosts lack. It lets go of the lock meanwhile.
func (u *universe) startDaemons(wanted []pmixsrv.Share) error {
	j, c := u.job, u.job.c
	nodes, isWanted := c.nodesByName(), map[string]bool{}
	for _, w := range wanted {
		isWanted[w.Host] = true
	}
	hosts := slices.DeleteFunc(slices.Clone(u.hosts), func(h place.Host) bool { return !isWanted[h.Name] || nodes[h.Name] != nil })
	switch {
	case j.ended:
		return errJobEnding
	case len(hosts) == 0:
		return nil
	}
	config, err := settings.Load(execargs.Strings(j.submit.Environ))
	if err != nil {
		return err
	}
	c.active.Add(1)
	defer c.active.Done()
	c.mu.Unlock()
	daemons, err := boot.Start(u.ctx, place.Names(hosts), j.submit.Launcher, boot.ControllerTask{}, config)
	c.mu.Lock()
	if err != nil {
		return err
	}
	c.daemons = append(c.daemons, daemons)
	if j.ended {
		return errJobEnding
	}
	c.addNodes(hosts, daemons)
	return nil
}

// awaitLastServer waits until the job has ended on n, whose ranks are gone. It lets go of the lock meanwhile.
func (u *universe) awaitLastServer(n *node) error {
	last := u.shares[n]
	if last == nil {
		return nil
	}
	u.job.c.mu.Unlock()
	defer u.job.c.mu.Lock()
	select {
	case <-last.ended:
		return nil
	case <-time.After(lastServerTime):
		return fmt.Errorf("the job's earlier ranks on %s have ended, but their output is still open or unread after %v", n.Name, lastServerTime)
	}
}
