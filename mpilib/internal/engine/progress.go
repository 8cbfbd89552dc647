package engine

import (
	"errors"
	"fmt"
	"math"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// Progress does one round of whatever can be done without waiting, and reports
// whether there was anything. It is for callers that test in a loop of their own.
func (e *Engine) Progress() bool {
	e.rouse()
	e.waiting.visits++
	return e.advance() || e.pullStalled()
}

func (e *Engine) advance() bool {
	moved := e.poll()
	if e.unsettled || e.waiting.parkedOnMemory > 0 {
		e.settle()
	}
	return moved
}

// poll moves frames in and out. It runs no callback.
func (e *Engine) poll() (moved bool) {
	if e.background.armed {
		e.rouse()
	}
	e.polling = true
	for _, t := range e.transports {
		if t.Poll() {
			moved = true
		}
	}
	e.polling = false
	if len(e.backlog) > 0 && e.flush() {
		moved = true
	}
	return moved
}

// settle runs the callbacks that are due, then wakes the waiters that are ready.
func (e *Engine) settle() {
	if e.settling {
		return
	}
	e.settling = true
	for e.unsettled {
		e.unsettled = false
		for i := 0; i < len(e.completed); i++ {
			r := e.completed[i]
			r.completer.Completed(r)
		}
		e.completed = e.completed[:0]
		for e.active.head != nil {
			e.handle(e.active.pop())
		}
		for len(e.due) > 0 {
			f := e.due[0]
			e.due = e.due[1:]
			f()
		}
	}
	e.settling = false
	if len(e.waiting.parked) > 0 {
		e.wakeReady()
	}
}

// Deliver implements transport.Host.
func (e *Engine) Deliver(peer int, h *transport.Header, payload []byte) {
	p := e.peer(peer)
	if p.gone {
		return
	}
	if h.Kind != transport.Eager || Lane(h.Lane) >= laneCount {
		e.dispatch(p, h, payload)
		return
	}
	// What follows is arrive, spelled out for the message that the oldest receive expects.
	c := e.lastComm
	if c == nil || c.id != h.Context || c.err != nil {
		e.arrive(p, h, payload)
		return
	}
	r, n := c.lanes[h.Lane].posted.head, len(payload)
	if r == nil || r.claims || !matches(r.rank, r.tag, h) || r.data.Layout != nil || len(r.data.Bytes) != n || r.data.Type != (Type{h.Type, h.Width}) {
		e.arrive(p, h, payload)
		return
	}
	s := &r.Status
	s.Source, s.Tag, s.Bytes, s.Type, s.Stamp, r.Stored = int(h.Source), int(h.Tag), n, r.data.Type, h.Stamp, n
	if n == 8 {
		*(*[8]byte)(r.data.Bytes) = [8]byte(payload)
	} else {
		copy(r.data.Bytes, payload)
	}
	r.Complete(nil)
	e.owe(p, n)
}

func (e *Engine) dispatch(p *peer, h *transport.Header, payload []byte) {
	var err error
	switch h.Kind {
	case transport.Eager, transport.Offer:
		err = e.onMessage(p, h, payload)
	case transport.Accept:
		err = e.onAccept(p, h, payload)
	case transport.Data:
		e.progress++
		err = e.onData(p, h, payload)
	case transport.Done:
		e.onDone(p, h)
	case transport.Credit:
		p.unconsumed -= int(min(h.Stamp, uint64(p.unconsumed)))
	case transport.Revoke:
		e.comm(h.Context).revoke(h, payload[:min(len(payload), maxRevocationText)])
	case transport.Goodbye:
		e.onGoodbye(p, h)
	}
	if err != nil {
		e.lose(p, Died, fmt.Errorf("it broke the protocol: %w", err))
	}
}

func (e *Engine) onMessage(p *peer, h *transport.Header, payload []byte) error {
	switch {
	case h.Kind == transport.Offer && (len(payload) != offerSize || decodeOffer(payload).size > math.MaxInt):
		return errors.New("it sent a malformed offer")
	case Lane(h.Lane) < laneCount:
		p.ahead = 0
		e.arrive(p, h, payload)
	case Lane(h.Lane) == activeLane:
		f := e.frames.get(h, payload)
		f.peer = p
		e.active.push(f)
		e.unsettled = true
	default:
		return fmt.Errorf("it used lane %d", h.Lane)
	}
	return nil
}

// MaxActive is the longest payload of an active message.
const MaxActive = transport.MinEager

// SendActive sends a copy of payload to a peer's handler for topic. Active
// messages keep their order and have no flow control. One for a dead peer is dropped.
func (e *Engine) SendActive(peer int, topic uint8, payload []byte) {
	e.control(e.peer(peer), transport.Header{Kind: transport.Eager, Lane: uint8(activeLane), Tag: int32(topic)}, payload)
}

// HandleActive has f called with each message of a topic, including those that
// have already arrived. f must not keep the payload.
func (e *Engine) HandleActive(topic uint8, f func(peer int, payload []byte)) {
	e.handlers[topic] = f
	for e.active.head != nil {
		e.unhandled.push(e.active.pop())
	}
	e.active, e.unhandled, e.unsettled = e.unhandled, frameQueue{}, true
}

func (e *Engine) handle(f *frame) {
	handler := e.handlers[uint8(f.header.Tag)]
	if handler == nil {
		e.unhandled.push(f)
		return
	}
	handler(f.peer.index, f.payload)
	e.frames.put(f)
}
