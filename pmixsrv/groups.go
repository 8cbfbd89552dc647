package pmixsrv

import (
	"maps"
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/internal/pmix"
)

// Groups, which MPI Sessions use to agree on a communicator's id, and queries.

const groupDestruction = "destruction of group "

func (r *request) constructGroup() {
	s := r.server
	name, procs, infos := r.Text(), r.Procs(), r.Infos()
	if !r.accepted("%q of %d entries", name, len(procs)) {
		return
	}
	m, err := s.resolve(procs)
	if err != nil {
		r.finish(err)
		return
	}
	done := func(contextID uint64, err error) {
		if err != nil {
			r.finish(err)
			return
		}
		s.groups[name] = s.inOrder(procs)
		// The layout changed twice, once within a minor series.
		reply := r.ok()
		if r.handshake.VersionAtLeast(4, 2, 4) {
			reply.Procs(procs)
		}
		if r.handshake.VersionAtLeast(6, 0, 0) {
			reply.Item(pmix.Bool(true))
		}
		r.send(reply.Size(contextID))
	}
	r.proc.enter(collective{printable("construction of group " + name), m, false, timeoutOf(infos), done})
}

// inOrder lists a group's ranks one by one. Its entries have been checked.
func (s *Server) inOrder(procs []pmix.Proc) (ranks []pmix.Proc) {
	for _, p := range s.expandGroups(procs) {
		if j, err := s.jobNamed(p.Namespace); err == nil && p.Rank == pmix.RankWildcard {
			for rank := range j.size {
				ranks = append(ranks, j.proc(rank))
			}
		} else {
			ranks = append(ranks, p)
		}
	}
	return ranks
}

func (r *request) destructGroup() {
	s := r.server
	name := r.Text() // what follows differs among releases, and the server knows the members
	if !r.accepted("%q", name) {
		return
	}
	procs, exists := s.groups[name]
	m, err := s.resolve(procs)
	if !exists || err != nil {
		r.finish(refuse(pmix.StatusNotFound, "there is no group %s", name))
		return
	}
	r.proc.enter(collective{kind: printable(groupDestruction + name), members: m, done: func(_ uint64, err error) {
		delete(s.groups, name)
		r.finish(err)
	}})
}

func (s *Server) answerQuery(key string, qualifiers pmix.Infos) pmix.Value {
	switch key {
	case "pmix.qry.ns":
		var names []string
		for _, id := range slices.Sorted(maps.Keys(s.jobs)) {
			names = append(names, s.jobs[id].name)
		}
		return pmix.String(strings.Join(names, ","))
	case "pmix.qry.psetnum": // a step has no process sets but those that MPI itself defines
		return pmix.Size(0)
	case "pmix.qry.psets":
		return pmix.String("")
	case "pmix.qry.pgrpnum":
		return pmix.Size(uint64(len(s.groups)))
	case "pmix.qry.pgrp":
		return pmix.String(strings.Join(slices.Sorted(maps.Keys(s.groups)), ","))
	case "pmix.qry.pgrpmems":
		if group, exists := s.groups[qualifiers.Text("pmix.grp.id")]; exists {
			return pmix.ArrayOf(group)
		}
	}
	return nil
}

func (r *request) query() {
	queries := r.Queries()
	if !r.accepted("of %d entries", len(queries)) {
		return
	}
	var answers []pmix.Info
	var unknown []string
	for _, q := range queries {
		for _, key := range q.Keys {
			if value := r.server.answerQuery(key, q.Qualifiers); value != nil {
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
	// Libraries ask on the off chance at every start, so this is no trouble.
	r.proc.logf(debug2, "%s asked for query %s, which is not supported", r.library(), strings.Join(unknown, ","))
	r.finish(pmix.StatusUnsupported)
}
