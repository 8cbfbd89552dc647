package pmixfront

import (
	"maps"
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/jobmap"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server/fence"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// groups are the PMIx groups that this node's ranks are in. MPI Sessions use them to agree on a communicator's id.
type groups struct {
	server *server.Server
	byName map[string][]pmix.Proc
	info   map[uint64]memberInfo // by context id
}

// resolve reads a client's list, in which a group's name stands for its ranks.
func (g *groups) resolve(procs []pmix.Proc) (fence.Members, error) {
	listed := map[uint32][]int{}
	jobs := map[uint32]*jobmap.Job{}
	whole := map[uint32]bool{}
	for _, p := range g.expand(procs) {
		j, err := g.server.JobNamed(p.Namespace)
		switch {
		case err != nil:
			return nil, err
		case p.Rank == pmix.RankWildcard:
			whole[j.ID] = true
		case !j.Has(p.Rank):
			return nil, wire.Refuse(pmix.StatusBadParameter, "job %s has no rank %d", j.Name, p.Rank)
		}
		jobs[j.ID] = j
		listed[j.ID] = append(listed[j.ID], int(p.Rank))
	}
	var m fence.Members
	for _, id := range slices.Sorted(maps.Keys(listed)) {
		slices.Sort(listed[id])
		part := fence.Part{Job: jobs[id], Ranks: slices.Compact(listed[id])}
		if whole[id] || len(part.Ranks) == part.Job.Size {
			part.Ranks = nil
		}
		m = append(m, part)
	}
	return m, nil
}

func (g *groups) expand(procs []pmix.Proc) (expanded []pmix.Proc) {
	for _, p := range procs {
		group, isGroup := g.byName[p.Namespace]
		switch {
		case isGroup && p.Rank == pmix.RankWildcard:
			expanded = append(expanded, group...)
		case isGroup && uint64(p.Rank) < uint64(len(group)):
			expanded = append(expanded, group[p.Rank])
		default:
			expanded = append(expanded, p)
		}
	}
	return expanded
}

func (r *request) constructGroup() {
	g := &r.front.groups
	name := r.Text()
	procs, infos := r.Procs(), r.Infos()
	if !r.checkAndLog("%q of %d entries", name, len(procs)) {
		return
	}
	m, err := g.resolve(procs)
	if err != nil {
		r.finish(err)
		return
	}
	done := func(result fence.Result, err error) {
		if err != nil {
			r.finish(err)
			return
		}
		g.byName[name] = g.inOrder(procs)
		g.keepInfo(result.ContextID, result.Pairs)
		// The layout changed twice, once within a minor series.
		reply := r.ok()
		if r.handshake.VersionAtLeast(4, 2, 4) {
			reply.Procs(procs)
		}
		if r.handshake.VersionAtLeast(6, 0, 0) {
			reply.Item(pmix.Bool(true))
		}
		r.send(reply.Size(result.ContextID))
	}
	r.rank.Fence(fence.Entry{
		Kind: steplog.Printable("construction of group " + name), Members: m, Timeout: timeoutOf(infos),
		Pairs: groupInfoPairs(r.rank.Job().Proc(r.rank.Number), infos), Done: done,
	}, false)
}

// inOrder lists a group's ranks one by one. Its entries have been checked.
func (g *groups) inOrder(procs []pmix.Proc) (ranks []pmix.Proc) {
	for _, p := range g.expand(procs) {
		if j, err := g.server.JobNamed(p.Namespace); err == nil && p.Rank == pmix.RankWildcard {
			for rank := range j.Size {
				ranks = append(ranks, j.Proc(rank))
			}
		} else {
			ranks = append(ranks, p)
		}
	}
	return ranks
}

func (r *request) destructGroup() {
	g := &r.front.groups
	name := r.Text() // what follows differs among releases, and the server knows the members
	if !r.checkAndLog("%q", name) {
		return
	}
	procs, exists := g.byName[name]
	m, err := g.resolve(procs)
	if !exists || err != nil {
		r.finish(wire.Refuse(pmix.StatusNotFound, "there is no group %s", name))
		return
	}
	done := func(_ fence.Result, err error) {
		delete(g.byName, name)
		r.finish(err)
	}
	r.rank.Fence(fence.Entry{Kind: steplog.Printable("destruction of group " + name), Members: m, Done: done}, false)
}

func (g *groups) answerQuery(key string, qualifiers pmix.Infos) pmix.Value {
	switch key {
	case "pmix.qry.ns":
		var names []string
		for _, j := range g.server.Jobs() {
			names = append(names, j.Name)
		}
		return pmix.String(strings.Join(names, ","))
	case "pmix.qry.psetnum": // a step has no process sets but those that MPI itself defines
		return pmix.Size(0)
	case "pmix.qry.psets":
		return pmix.String("")
	case "pmix.qry.pgrpnum":
		return pmix.Size(uint64(len(g.byName)))
	case "pmix.qry.pgrp":
		return pmix.String(strings.Join(slices.Sorted(maps.Keys(g.byName)), ","))
	case "pmix.qry.pgrpmems":
		if group, exists := g.byName[qualifiers.Text("pmix.grp.id")]; exists {
			return pmix.ArrayOf(group)
		}
	}
	return nil
}

func (r *request) query() {
	queries := r.Queries()
	if !r.checkAndLog("of %d entries", len(queries)) {
		return
	}
	var answers []pmix.Info
	var unknown []string
	for _, q := range queries {
		for _, key := range q.Keys {
			if value := r.front.groups.answerQuery(key, q.Qualifiers); value != nil {
				answers = append(answers, pmix.Info{Key: key, Value: value})
			} else {
				unknown = append(unknown, key)
			}
		}
	}
	if len(answers) > 0 {
		r.send(r.ok().Infos(answers))
		return
	}
	// Libraries ask at every start, and do without an answer.
	r.rank.Logf(steplog.Debug2, "%s asked for query %s, which is not supported", r.library(), strings.Join(unknown, ","))
	r.finish(pmix.StatusUnsupported)
}
