package head

import (
	"fmt"
	"slices"

	"github.com/gompi-hpc/gompi/internal/job/hostlist"
	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/link"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/report"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// The head's part in MPI_Comm_spawn. Every server learns of the job before any of its ranks
// starts, so that no request can name a job that its receiver does not know.
//
// A server lasts only as long as its ranks. So a host that gets ranks and has no server gets a new one,
// which joins as a further node, even if the host has had another before.

// maxPlacements bounds how often a job is placed again because a node ended just as it was chosen.
const maxPlacements = 4

// spawn blocks. Spawns take turns, since each must see where the last one has put its ranks.
func (h *Head) spawn(m *wire.Spawn) *wire.Reply {
	h.spawning.Lock()
	defer h.spawning.Unlock()
	for attempt := 1; ; attempt++ {
		def, nodes, err := h.defineJob(m)
		if err != nil {
			return wire.Refusal(pmix.StatusOutOfResource, err.Error())
		}
		if h.announce(def, nodes) || attempt == maxPlacements {
			return h.launch(def, nodes, m)
		}
		h.cancel(def, nodes)
	}
}

// defineJob blocks. It places the ranks, and returns the nodes that are to start them.
func (h *Head) defineJob(m *wire.Spawn) (def *wire.Job, nodes []*node, err error) {
	var hosts []Host
	if h.cfg.Universe != nil {
		hosts = h.cfg.Universe.Hosts()
	}
	var pool pool
	h.mu.Do(func() { pool = h.pool(hosts) })
	hostOf, counts, err := pool.place(m.Apps)
	if err != nil {
		return nil, nil, err
	}
	var shares []Share
	for _, host := range pool.unserved() {
		shares = append(shares, Share{Host: host.Name, Ranks: host.ranks})
	}
	var relays []link.Relay
	if shares != nil {
		relays, err = h.cfg.Universe.StartServers(shares)
		if err != nil {
			return nil, nil, err
		}
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	firstNew := len(h.nodes)
	for _, host := range pool.unserved() {
		host.node = h.addNode(host.Name)
	}
	def, nodes = h.addSpawnedJob(m.Parent, hostOf, counts)
	for i, relay := range relays {
		h.serveRelay(h.nodes[firstNew+i], relay)
	}
	return def, nodes, nil
}

// pool gives the hosts their state. Without a Universe, they are the nodes that are still running.
func (h *Head) pool(hosts []Host) (p pool) {
	running := map[string]*node{}
	for _, n := range h.present() {
		if n.live > 0 && !n.ended {
			running[n.name] = n
		}
	}
	if h.cfg.Universe == nil {
		for _, n := range h.nodes {
			hosts = append(hosts, Host{Name: n.name, Gone: running[n.name] == nil})
		}
	}
	for _, host := range hosts {
		c := &candidate{Host: host, node: running[host.Name]}
		if c.node != nil {
			c.ranks = c.node.live
		}
		p = append(p, c)
	}
	return p
}

func (h *Head) addNode(name string) *node {
	n := &node{index: len(h.nodes), name: steplog.Printable(name)}
	h.nodes = append(h.nodes, n)
	return n
}

func (h *Head) addSpawnedJob(parent *wire.Proc, hostOf []*candidate, counts []uint32) (def *wire.Job, nodes []*node) {
	def = &wire.Job{Id: uint32(len(h.jobs)), Parent: parent, AppSizes: counts}
	def.Name = fmt.Sprintf("%s.%d", h.cfg.Job.Name, def.Id)
	var nodeOf []int
	for _, host := range hostOf {
		nodeOf = append(nodeOf, host.node.index)
	}
	for _, index := range report.Distinct(nodeOf) {
		nodes = append(nodes, h.nodes[index])
	}
	var names []string
	for _, n := range h.nodes {
		names = append(names, n.name)
	}
	h.nodeNames = hostlist.Compress(names)
	def.NodeNames, def.Nodes = h.nodeNames, uint32(len(names))
	h.addJob(def, rankset.NewMap(nodeOf))
	h.log.Printf(steplog.Debug, "%s spawns %s with %d ranks", h.describeProc(parent), def.Name, len(nodeOf))
	return def, nodes
}

// announce blocks. It reports false if the last ranks of one of the job's nodes have ended meanwhile.
func (h *Head) announce(def *wire.Job, nodes []*node) (accepted bool) {
	var present []*node
	h.mu.Do(func() { present = h.present() })
	replies := h.await(present, &wire.Message{Body: &wire.Message_Job{Job: def}})
	h.mu.Lock()
	defer h.mu.Unlock()
	accepted = true
	for _, n := range nodes {
		if replies[n] == nil || replies[n].Status != 0 {
			n.ended, accepted = true, false
		}
	}
	return accepted
}

// launch blocks.
func (h *Head) launch(def *wire.Job, nodes []*node, m *wire.Spawn) *wire.Reply {
	replies := h.await(nodes, &wire.Message{Body: &wire.Message_Launch{Launch: &wire.Launch{Job: def.Id, Spawn: m}}})
	failed := slices.IndexFunc(nodes, func(n *node) bool { return replies[n].Status != 0 })
	if failed < 0 {
		return &wire.Reply{Text: def.Name}
	}
	h.cancel(def, nodes)
	return replies[nodes[failed]]
}

// cancel blocks.
func (h *Head) cancel(def *wire.Job, nodes []*node) {
	h.mu.Do(func() { // first, since a server that has no other ranks will leave
		j := h.jobs[def.Id]
		for rank := range j.gone {
			j.freeSlot(h, rank)
		}
	})
	h.await(nodes, &wire.Message{Body: &wire.Message_Launch{Launch: &wire.Launch{Job: def.Id, Cancel: true}}})
}

// await is ask with no limit, and blocks.
func (h *Head) await(nodes []*node, m *wire.Message) map[*node]*wire.Reply {
	done := make(chan map[*node]*wire.Reply, 1)
	h.mu.Do(func() { h.ask(nodes, m, 0, func(replies map[*node]*wire.Reply) { done <- replies }) })
	return <-done
}
