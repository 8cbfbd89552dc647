package head

import (
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// onEvent passes on a rank's event, or gives its message to whatever listens to the topic.
func (h *Head) onEvent(m *wire.Event) {
	if !m.ForHead {
		h.events = wire.KeepEvent(h.events, m)
		h.tellActive(&wire.Message{Body: &wire.Message_Event{Event: m}})
		return
	}
	if ev := wire.Values.NewDecoder(m.Event).Event(); ev.Code == pmix.EventMessage && h.hasRank(m.Source) {
		message := ev.Infos.Message()
		if handle := h.topics[message.Topic]; handle != nil {
			handle(m.Source, message.Payload)
		}
	}
}

// Subscribe passes the Go ranks' messages on a topic to handle, which runs under the head's mutex.
func (h *Head) Subscribe(topic string, handle func(from *wire.Proc, payload []byte)) {
	h.mu.Do(func() { h.topics[topic] = handle })
}

// Broadcast sends a message to every Go rank that is running now.
func (h *Head) Broadcast(topic string, payload []byte) {
	source := pmix.Proc{Namespace: h.cfg.Job.Name, Rank: pmix.RankUndefined}
	ev := pmix.Event{Code: pmix.EventMessage, Source: source, Infos: pmix.Message{Topic: topic, Payload: payload}.Infos()}
	h.mu.Do(func() { h.onEvent(&wire.Event{Event: wire.Values.NewEncoder().Event(ev).Payload(), AllJobs: true}) })
}
