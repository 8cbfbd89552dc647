package pmixsrv

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/internal/pmix"
	"github.com/gompi-hpc/gompi/internal/version"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

const (
	keptEvents    = 64 // for ranks that register after an event was raised
	keptEventSize = 64 << 10
	maxNoteLines  = 50
)

func (c *client) push(ev pmix.Event) {
	if c.wants(ev) {
		c.write(pmix.Frame{Tag: pmix.TagEvent, Payload: c.encoder().Event(ev).Payload()}.Append(nil))
	}
}

func (c *client) wants(ev pmix.Event) bool {
	private := ev.Code <= pmix.EventRanksFailed && ev.Code >= pmix.EventJobEnding
	return c.wantedEvents[ev.Code] || c.wantsAll && !private && !ev.Infos.Flag(keyEventNonDefault)
}

func (r *request) registerEvents() {
	s, p := r.server, r.proc
	codes, infos := r.Statuses(), r.Infos()
	if !r.accepted("for %d codes", len(codes)) {
		return
	}
	var missed []pmix.Event
	for _, kept := range s.events {
		if ev := stored.NewDecoder(kept.Event).Event(); p.isReachedBy(kept, ev) && !r.wants(ev) {
			missed = append(missed, ev)
		}
	}
	if r.wantedEvents == nil {
		r.wantedEvents = map[pmix.Status]bool{}
	}
	for _, code := range codes {
		r.wantedEvents[code] = true
	}
	r.wantsAll = r.wantsAll || len(codes) == 0
	r.finish(nil)
	if a, announced := infos.Announcement(); announced {
		p.announce(a)
	}
	for _, ev := range missed {
		r.push(ev)
	}
}

// announce takes a Go rank's word on itself. It need not share a protocol with the server,
// which it reaches through PMIx, but it must with its peers.
func (p *proc) announce(a pmix.Announcement) {
	p.survives = a.Survives
	p.declare(goLibrary(a))
	if a.Release != version.Release {
		p.logf(debug2, "is built with gompi %s, and its server is %s", a.Release, version.Release)
	}
	for _, e := range p.server.endings {
		p.announceEnding(e)
	}
}

// deregisterEvents sends no reply: one would make libpmix print a warning.
func (r *request) deregisterEvents() {
	const allCodes = -1 << 31
	for r.More() {
		if code := r.Status(); code == allCodes {
			r.wantsAll = false
		} else {
			delete(r.wantedEvents, code)
		}
	}
	r.proc.logf(debug3, "%v", r.command)
}

func (r *request) notify() {
	s, p := r.server, r.proc
	code, reach, infos := r.Status(), r.Range(), r.Infos()
	if !r.accepted("of event %d in range %d", int(code), reach) {
		return
	}
	packed := stored.NewEncoder().Event(pmix.Event{Code: code, Source: p.job.proc(p.rank), Infos: infos}).Payload()
	m := &wire.Event{Source: p.id(), Run: p.run, Event: packed, ForHead: reach == pmix.RangeHost, AllJobs: reach != pmix.RangeJob}
	if reach == pmix.RangeNode {
		s.deliverEvent(m)
	} else {
		s.tellHead(&wire.Message{Body: &wire.Message_Event{Event: m}})
	}
	r.finish(nil)
}

func keepEvent[T any](kept []T, item T, m *wire.Event) []T {
	if m.Source == nil || len(m.Event) > keptEventSize { // the head's own messages are about now
		return kept
	}
	return append(kept[max(len(kept)+1-keptEvents, 0):], item)
}

func (s *Server) deliverEvent(m *wire.Event) {
	ev := stored.NewDecoder(m.Event).Event()
	s.events = keepEvent(s.events, m, m)
	for _, p := range s.procs {
		if p.client != nil && p.isReachedBy(m, ev) {
			p.client.push(ev)
		}
	}
}

func (p *proc) isReachedBy(m *wire.Event, ev pmix.Event) bool {
	self := p.job.proc(p.rank)
	switch {
	case !m.AllJobs && m.Source.GetJob() != p.job.id:
		return false
	case !p.isGo && ev.Source == self: // libpmix has told its own handlers
		return false
	case p.isGo && m.Source != nil && m.Source.Job == p.job.id && m.Run != p.run:
		return false
	}
	targets := ev.Infos.Find(keyEventTargets)
	procs := pmix.ItemsOf[pmix.Proc](targets)
	if one, single := targets.(pmix.Proc); single {
		procs = append(procs, one)
	}
	return targets == nil || slices.Contains(procs, self) || slices.Contains(procs, pmix.Proc{Namespace: p.job.name, Rank: pmix.RankWildcard})
}

// logToUser serves PMIx_Log, through which Open MPI 5 prints its error messages.
func (r *request) logToUser() {
	r.Item(pmix.TypeTime)
	infos := r.Infos()
	if !r.accepted("with %s", keysOf(infos)) {
		return
	}
	text := strings.TrimSpace(infos.Text(keyLogStderr) + infos.Text(keyLogStdout))
	if text == "" {
		r.unsupported("logging to " + keysOf(infos))
		return
	}
	lines := strings.SplitN(text, "\n", maxNoteLines)
	for i, line := range lines {
		lines[i] = "  " + printable(line)
	}
	note := fmt.Sprintf("%v on %s logs:\n%s", r.proc, r.server.cfg.NodeName, strings.Join(lines, "\n"))
	r.proc.request("log", &wire.Message{Body: &wire.Message_Note{Note: &wire.Note{Text: note}}}, func(*wire.Reply) { r.finish(nil) })
}

// onEvent passes on a rank's event, or gives its message to whatever listens to the topic.
func (h *Head) onEvent(m *wire.Event) {
	if !m.ForHead {
		message := &wire.Message{Body: &wire.Message_Event{Event: m}}
		h.events = keepEvent(h.events, message, m)
		h.tellActive(message)
		return
	}
	if ev := stored.NewDecoder(m.Event).Event(); ev.Code == pmix.EventMessage && h.hasRank(m.Source) {
		message := ev.Infos.Message()
		if handle := h.topics[message.Topic]; handle != nil {
			handle(m.Source, message.Payload)
		}
	}
}

// broadcast sends a message to every Go rank that is running now.
func (h *Head) broadcast(topic string, payload []byte) {
	source := pmix.Proc{Namespace: h.cfg.Job.Name, Rank: pmix.RankUndefined}
	ev := pmix.Event{Code: pmix.EventMessage, Source: source, Infos: pmix.Message{Topic: topic, Payload: payload}.Infos()}
	h.onEvent(&wire.Event{Event: stored.NewEncoder().Event(ev).Payload(), AllJobs: true})
}
