package engine

import (
	"errors"
	"fmt"

	"github.com/gompi-hpc/gompi/mpilib/internal/cache"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// Progress does one round of whatever can be done without waiting, and reports
// whether there was anything. It is for callers that test in a loop of their own.
func (e *Engine) Progress() bool { return e.progressOnce(e.pacing.applies()) }

// Progress is [Engine.Progress] for a caller that tests for news from a rank, which may be a wildcard.
func (c *Comm) Progress(rank int) bool {
	return c.e.progressOnce(c.e.pacing.applies() && !c.onNetwork(c.Member(User, rank)))
}

// Progress is [Engine.Progress] for a caller that tests r.
func (r *Request) Progress() bool {
	e := r.comm.e
	return e.progressOnce(e.pacing.applies() && !r.comm.onNetwork(r.rank))
}

func (e *Engine) progressOnce(paced bool) bool {
	if paced {
		e.pacing.set(true)
		defer e.pacing.set(false)
	}
	e.interruptSleep()
	e.waiting.visits++
	moved := e.advance() || e.pullStalled()
	for len(e.copies) > 0 && e.contenders.Load() == 0 { // a program that tests seldom would get few pieces
		e.advance()
	}
	return moved
}

// NoteProgress is for an operation that has ended without a request. It shows that the rank is not stalled.
func (e *Engine) NoteProgress() { e.progress++ }

func (e *Engine) advance() bool {
	moved := e.poll()
	if len(e.copies) > 0 {
		e.advanceCopy()
		moved = true
	}
	if e.unsettled || e.waiting.parkedOnMemory > 0 {
		e.settle()
	}
	return moved
}

// poll moves frames in and out. It runs no callback.
func (e *Engine) poll() (moved bool) {
	if e.background.armed {
		e.interruptSleep()
	}
	if e.deferring {
		e.deferring = false
		e.config.Front.PostDeferred()
	}
	e.polling, e.holding = true, false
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

// Deliver implements transport.Engine.
func (e *Engine) Deliver(peer int, h *transport.Header, payload []byte) {
	p := e.peer(peer)
	if p.gone {
		return
	}
	if h.Kind != kindEager || Lane(h.Lane) >= laneCount {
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
	if r == nil || r.claims || !matches(r.rank, r.tag, h) || r.data.Layout != nil ||
		fitOf(typeOf(h), n, r.data.Type, len(r.data.Bytes), r.lane) != fits {
		e.arrive(p, h, payload)
		return
	}
	r.Status.describeEager(h, n)
	r.Stored = n
	copyShort(r.data.Bytes, payload)
	r.Complete(nil)
	r.order = e.arrived + 1
	e.noteTaken(r)
	e.countConsumed(p, n)
}

// ExpectsMessage implements transport.Engine. It looks only at the communicator that was used last.
func (e *Engine) ExpectsMessage() bool {
	return e.lastComm != nil && e.lastComm.lanes[User].posted.head != nil
}

// copyShort is copy, without a call for the commonest length.
func copyShort(dst, src []byte) {
	if len(src) == 8 {
		*(*[8]byte)(dst) = [8]byte(src)
	} else {
		cache.Overwrite(dst, src)
	}
}

func (e *Engine) dispatch(p *peer, h *transport.Header, payload []byte) {
	var err error
	switch h.Kind {
	case kindEager, kindRTS:
		err = e.onMessage(p, h, payload)
	case kindCTS:
		err = e.onCTS(p, h, payload)
	case kindData:
		e.progress++
		p.chunks++
		err = e.onData(p, h, payload)
	case kindDone:
		e.onDone(p, h)
	case kindRetract:
		e.onRetract(p, h)
	case kindInvalidate:
		e.onInvalidate(p, h)
	case kindCredit:
		e.onCredit(p, h)
	case kindRevoke:
		if c := e.comm(h.Context); c != nil {
			c.revoke(h, payload[:min(len(payload), maxRevocationText)])
		}
	case kindGoodbye:
		e.onGoodbye(p, h)
	case kindWatch:
	default:
		err = fmt.Errorf("frame of unknown kind %d", h.Kind)
	}
	if err != nil {
		e.lose(p, Died, fmt.Errorf("it broke the protocol: %w", err))
	}
}

func (e *Engine) onMessage(p *peer, h *transport.Header, payload []byte) error {
	switch {
	case h.Kind == kindRTS && !validRTS(payload):
		return errors.New("it sent a malformed RTS")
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
func (e *Engine) SendActive(peer int, topic Topic, payload []byte) {
	e.control(e.peer(peer), transport.Header{Kind: kindEager, Lane: uint8(activeLane), Tag: int32(topic)}, payload)
}

// PostActive is SendActive for a message that may be one of a burst.
func (e *Engine) PostActive(peer int, topic Topic, payload []byte) {
	p := e.peer(peer)
	if p.gone || e.stopped {
		return
	}
	e.header = transport.Header{Kind: kindEager, Lane: uint8(activeLane), Tag: int32(topic), Length: uint32(len(payload))}
	e.transmit(p, payload, nil, true)
}

// HandleActive has f called with each message of a topic, including those that
// have already arrived. f must not keep the payload.
func (e *Engine) HandleActive(topic Topic, f func(peer int, payload []byte)) {
	if e.handlers[topic] != nil {
		panic(fmt.Sprint("gompi: two handlers for topic ", topic))
	}
	e.handlers[topic] = f
	for e.active.head != nil {
		e.unhandled.push(e.active.pop())
	}
	e.active, e.unhandled = e.unhandled, frameQueue{}
	e.unsettled = true
}

func (e *Engine) handle(f *frame) {
	handler := e.handlers[Topic(f.header.Tag)]
	if handler == nil {
		e.unhandled.push(f)
		return
	}
	handler(f.peer.index, f.payload)
	e.frames.put(f)
}
