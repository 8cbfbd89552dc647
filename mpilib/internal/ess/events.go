package ess

import "sync"

// EventKind says what an [Event] reports.
type EventKind int

// The kinds of event. Only gompi's own server and a [MemoryJob] report any.
const (
	RanksFailed EventKind = iota + 1 // Ranks ended without finalizing
	Aborted                          // a rank of a MemoryJob aborted; Ranks holds it
)

// Event is news about the job.
type Event struct {
	Kind   EventKind
	Job    string
	Ranks  []int
	Code   int    // the exit code, for Aborted
	Reason string // such as "rank 3 on n2 was killed by signal 9"
}

// maxUnclaimed bounds the messages kept for a topic that has no handler yet.
const maxUnclaimed = 64

// events runs callbacks in order, on a goroutine that exists only while there
// are some to run. Callbacks may therefore call the Handle's methods.
type events struct {
	mu        sync.Mutex
	history   []Event
	watchers  []func(Event)
	handlers  map[string]func([]byte)
	unclaimed map[string][][]byte
	queue     []func()
	running   bool
}

// Watch calls f with every event, starting with those that have already happened.
func (e *events) Watch(f func(Event)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.watchers = append(e.watchers, f)
	for _, ev := range e.history {
		e.schedule(func() { f(ev) })
	}
}

// OnMessage makes f the handler of a topic's messages, from the head,
// starting with those that have already arrived.
func (e *events) OnMessage(topic string, f func(payload []byte)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.handlers == nil {
		e.handlers = map[string]func([]byte){}
	}
	e.handlers[topic] = f
	for _, payload := range e.unclaimed[topic] {
		e.schedule(func() { f(payload) })
	}
	delete(e.unclaimed, topic)
}

// Post passes an event to the watchers, and keeps it for later ones.
func (e *events) Post(ev Event) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.history = append(e.history, ev)
	for _, f := range e.watchers {
		e.schedule(func() { f(ev) })
	}
}

// Deliver passes a message from the head to the handler of its topic.
func (e *events) Deliver(topic string, payload []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if f := e.handlers[topic]; f != nil {
		e.schedule(func() { f(payload) })
	} else if len(e.unclaimed[topic]) < maxUnclaimed {
		if e.unclaimed == nil {
			e.unclaimed = map[string][][]byte{}
		}
		e.unclaimed[topic] = append(e.unclaimed[topic], payload)
	}
}

// schedule needs e.mu.
func (e *events) schedule(call func()) {
	e.queue = append(e.queue, call)
	if !e.running {
		e.running = true
		go e.drain()
	}
}

func (e *events) drain() {
	for {
		e.mu.Lock()
		calls := e.queue
		e.queue = nil
		e.running = len(calls) > 0
		e.mu.Unlock()
		if len(calls) == 0 {
			return
		}
		for _, call := range calls {
			call()
		}
	}
}
