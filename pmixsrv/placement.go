package pmixsrv

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/internal/pmix"
	"github.com/gompi-hpc/gompi/internal/rankset"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// The head's part in MPI_Comm_spawn. Every server learns of the job before any of its ranks
// starts, so that no request can name a job that its receiver does not know.

const (
	maxSpawnedRanks = 1 << 20
	maxRanksPerNode = 1 << 12 // where the host sets no limit
)

func (h *Head) spawn(m *wire.Spawn, reply func(*wire.Reply)) {
	nodeOf, err := h.place(m.Apps)
	if err != nil {
		reply(refusal(pmix.StatusOutOfResource, err.Error()))
		return
	}
	def := &wire.Job{Id: uint32(len(h.jobs)), Parent: m.Parent}
	def.Name = fmt.Sprintf("%s.%d", h.cfg.Job.Name, def.Id)
	for _, app := range m.Apps {
		def.AppSizes = append(def.AppSizes, app.Count)
	}
	h.addJob(def, rankset.NewMap(nodeOf))
	h.log.printf(debug, "%s spawns %s with %d ranks", h.describeProc(m.Parent), def.Name, len(nodeOf))
	var hosts []*node
	for _, index := range distinct(nodeOf) {
		hosts = append(hosts, h.nodes[index])
	}
	launch := func(l *wire.Launch) *wire.Message { return &wire.Message{Body: &wire.Message_Launch{Launch: l}} }
	h.ask(h.present(), &wire.Message{Body: &wire.Message_Job{Job: def}}, 0, func(map[*node]*wire.Reply) {
		h.ask(hosts, launch(&wire.Launch{Job: def.Id, Spawn: m}), 0, func(replies map[*node]*wire.Reply) {
			failed := slices.IndexFunc(hosts, func(n *node) bool { return replies[n].Status != 0 })
			if failed < 0 {
				reply(&wire.Reply{Text: def.Name})
				return
			}
			h.ask(hosts, launch(&wire.Launch{Job: def.Id, Cancel: true}), 0, func(map[*node]*wire.Reply) {
				for rank := range nodeOf {
					h.jobs[def.Id].retire(h, rank)
				}
				reply(replies[hosts[failed]])
			})
		})
	})
}

// place gives each new rank the node that has the fewest, among those that are still in the step.
func (h *Head) place(apps []*wire.App) (nodeOf []int, err error) {
	added, wanted := map[*node]int{}, 0
	for _, app := range apps {
		if app.Count == 0 || app.Count > maxSpawnedRanks-uint32(wanted) {
			return nil, fmt.Errorf("a spawned job must have from 1 to %d ranks, and each program at least one", maxSpawnedRanks)
		}
		wanted += int(app.Count)
	}
	for _, app := range apps {
		allowed := slices.DeleteFunc(h.present(), func(n *node) bool { return n.live == 0 || !listsHost(app.Hosts, n.name) })
		if len(allowed) == 0 {
			return nil, fmt.Errorf("no node of the step that is still running is among %q", app.Hosts)
		}
		first := len(nodeOf)
		for range app.Count {
			var best *node
			for _, n := range allowed {
				if load := n.live + added[n]; load < n.slots && (best == nil || load < best.live+added[best]) {
					best = n
				}
			}
			if best == nil {
				return nil, noSlotsError(wanted, len(nodeOf))
			}
			added[best]++
			nodeOf = append(nodeOf, best.index)
		}
		slices.Sort(nodeOf[first:])
	}
	if len(nodeOf) == 0 {
		return nil, fmt.Errorf("the request names no program")
	}
	return nodeOf, nil
}

// listsHost reads "a,b:4" as MPI's host key has it. The empty list allows any.
func listsHost(hosts, name string) bool {
	return hosts == "" || slices.ContainsFunc(strings.Split(hosts, ","), func(entry string) bool {
		host, _, _ := strings.Cut(entry, ":")
		return strings.TrimSpace(host) == name
	})
}
