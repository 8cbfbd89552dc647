package server

import (
	"slices"

	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

const keyEventTargets = "pmix.evrange"

// Notify raises an event for the ranks within reach, or for the head.
func (r *Rank) Notify(code pmix.Status, reach pmix.Range, infos pmix.Infos) {
	packed := wire.Values.NewEncoder().Event(pmix.Event{Code: code, Source: r.job.Proc(r.Number), Infos: infos}).Payload()
	m := &wire.Event{Source: r.wireID(), Run: r.run, Event: packed, ForHead: reach == pmix.RangeHost, AllJobs: reach != pmix.RangeJob}
	if reach == pmix.RangeNode {
		r.server.deliverEvent(m)
	} else {
		r.server.head.tell(&wire.Message{Body: &wire.Message_Event{Event: m}})
	}
}

// PastEvents lists the kept events that were meant for the rank.
func (r *Rank) PastEvents() (past []pmix.Event) {
	for _, kept := range r.server.events {
		if ev := wire.Values.NewDecoder(kept.Event).Event(); r.isReachedBy(kept, ev) {
			past = append(past, ev)
		}
	}
	return past
}

// TellUser has the head show a printable text, and calls done once it has.
func (r *Rank) TellUser(text string, done func()) {
	r.askHead("log", &wire.Message{Body: &wire.Message_Note{Note: &wire.Note{Text: text}}}, func(*wire.Reply) { done() })
}

func (s *Server) deliverEvent(m *wire.Event) {
	ev := wire.Values.NewDecoder(m.Event).Event()
	s.events = wire.KeepEvent(s.events, m)
	for _, r := range s.ranks {
		if r.client != nil && r.isReachedBy(m, ev) {
			r.client.Push(ev)
		}
	}
}

func (r *Rank) isReachedBy(m *wire.Event, ev pmix.Event) bool {
	self := r.job.Proc(r.Number)
	switch {
	case !m.AllJobs && m.Source.GetJob() != r.job.ID:
		return false
	case !r.isGo && ev.Source == self: // libpmix has told its own handlers
		return false
	case r.isGo && m.Source != nil && m.Source.Job == r.job.ID && m.Run != r.run:
		return false
	}
	targets := ev.Infos.Find(keyEventTargets)
	procs := pmix.ItemsOf[pmix.Proc](targets)
	if one, single := targets.(pmix.Proc); single {
		procs = append(procs, one)
	}
	return targets == nil || slices.Contains(procs, self) || slices.Contains(procs, pmix.Proc{Namespace: r.job.Name, Rank: pmix.RankWildcard})
}
