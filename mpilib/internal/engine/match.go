package engine

import (
	"errors"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// queues holds the two sides of one lane that have yet to match, oldest first.
type queues struct {
	posted     indexedList
	probes     indexedList
	unexpected arrivals
}

func matches(rank, tag int, h *transport.Header) bool {
	return (rank == int(h.Source) || rank == AnySource) && (tag == int(h.Tag) || tag == AnyTag)
}

// A fit says whether a message suits the buffer of its receive.
type fit uint8

const (
	fits fit = iota
	otherType
	overflows
	underfills
)

// fitOf is the one check of a message's type and length. Code 0 matches any type.
func fitOf(sent datatype.Type, length int, wanted datatype.Type, room int, lane Lane) fit {
	switch {
	case !sent.Matches(wanted) && length > 0:
		return otherType
	case length == room:
		return fits
	case length > room:
		return overflows
	case lane >= Service:
		return underfills
	}
	return fits
}

// TryRecv receives a short message straight from a direct link, if it is the next
// from that rank, fits, and comes within a few microseconds. It then fills in st.
// Otherwise it does nothing and returns false.
func (c *Comm) TryRecv(lane Lane, d *datatype.Buffer, from, tag int, st *Status) bool {
	e, q := c.e, &c.lanes[lane]
	if from < 0 || q.posted.head != nil || q.unexpected.head != nil || c.laneErr(lane) != nil {
		return false
	}
	from = c.Member(lane, from)
	p := e.known(c.Peer(from))
	if p == nil || p.direct == nil || p.gone {
		return false
	}
	// Every so often the general path gives the other peers and transports their turn.
	const generalEvery = 64
	e.waiting.visits++
	if e.waiting.visits%generalEvery == 0 || e.background.armed || len(e.backlog) > 0 {
		return false
	}
	tries := 128
	if e.policy.sharesCPU() {
		tries = 1
	}
	h, payload := p.direct.Peek(p.index, tries)
	if h == nil || h.Kind != kindEager || h.Context != c.id || h.Lane != uint8(lane) || !matches(from, tag, h) {
		return false
	}
	if fitOf(typeOf(h), len(payload), d.Type, d.Size(), lane) != fits {
		return false
	}
	st.describeEager(h, len(payload))
	st.Source = c.Shown(lane, from)
	if d.Layout == nil {
		copyShort(d.Bytes, payload)
	} else {
		d.Unpack(payload, 0)
	}
	p.direct.Skip(p.index, len(payload))
	if e.anyUnfinished() && lane == User {
		e.taken.add(pattern{c.id, from, tag}, e.arrived+1)
	}
	e.progress++
	e.countConsumed(p, len(payload))
	return true
}

// PostRecv starts a receive into d.
func (c *Comm) PostRecv(lane Lane, d *datatype.Buffer, from, tag int) *Request {
	r := c.newRequest(lane, from, tag)
	r.state = posted
	r.data.Set(d)
	// What follows is post, spelled out for a receive that will wait for a live, known peer.
	if q := &c.lanes[lane]; from >= 0 && q.unexpected.head == nil && c.err == nil && c.broken == nil {
		if p := c.e.known(c.Peer(r.rank)); p != nil && p.err == nil {
			r.peer = p
			q.posted.push(r)
			return r
		}
	}
	c.post(r)
	return r
}

// PostClaim starts a matched probe, which takes a message out of matching
// without receiving it. If it ends without error, Receive must follow.
func (c *Comm) PostClaim(lane Lane, from, tag int) *Request {
	r := c.newRequest(lane, from, tag)
	r.state, r.claims = posted, true
	c.post(r)
	return r
}

// PostProbe starts a request that is done once a matching message is waiting.
func (c *Comm) PostProbe(lane Lane, from, tag int) *Request {
	r := c.newRequest(lane, from, tag)
	r.state = probing
	c.post(r)
	return r
}

func (c *Comm) post(r *Request) {
	if err := c.laneErr(r.lane); err != nil {
		r.Complete(err)
		return
	}
	if r.rank == NoRank {
		r.Status = Status{Source: NoRank, Tag: AnyTag}
		r.Complete(nil)
		return
	}
	q := &c.lanes[r.lane]
	switch f := q.unexpected.find(r.rank, r.tag); {
	case f == nil:
		c.enqueue(q, r)
	case r.state == probing:
		r.Status.describe(&f.header, f.payload)
		r.Complete(nil)
	case r.claims:
		r.claim(q.unexpected.remove(f))
	default:
		c.e.consume(r, q.unexpected.remove(f))
	}
}

// enqueue leaves r to wait for a message, unless it is known that none will come.
func (c *Comm) enqueue(q *queues, r *Request) {
	if r.rank != AnySource {
		r.peer = c.e.peer(c.Peer(r.rank))
		if r.peer.err != nil {
			r.Complete(r.peer.err)
			return
		}
	} else if r.lane == User && len(c.unreported) > 0 {
		r.Complete(c.unreported[0])
		c.unreported = c.unreported[1:]
		return
	}
	if r.state == probing {
		q.probes.push(r)
	} else {
		q.posted.push(r)
	}
}

func (r *Request) claim(f *frame) {
	r.Status.describe(&f.header, f.payload)
	r.frame, r.order = f, f.order
	r.Complete(nil)
	r.state = claimed
	e := r.comm.e
	e.requests.noteChange(r)
	if f.isRTS() {
		e.claimed.push(r)
	} else {
		e.noteTaken(r)
	}
}

// Receive turns a matched probe that is done into the receive of its message,
// under a new generation.
func (r *Request) Receive(d datatype.Buffer) {
	r.renew()
	r.completer = nil
	if r.state != claimed {
		return // it probed NoRank
	}
	r.leaveQueue()
	f := r.frame
	r.state, r.claims = posted, false
	r.frame, r.data = nil, d
	if err := r.comm.laneErr(r.lane); err != nil {
		r.comm.e.drop(f)
		r.Complete(err)
		return
	}
	r.comm.e.consume(r, f)
}

// Discard receives nothing of a matched probe's message, and releases r.
func (r *Request) Discard() error {
	r.exposed = false // the truncation is no mistake
	r.Receive(datatype.Buffer{})
	err := r.Err
	r.Release()
	if errors.Is(err, mpierr.ErrTruncated) {
		return nil
	}
	return err
}

// arrive matches an Eager or RTS frame.
func (e *Engine) arrive(p *peer, h *transport.Header, payload []byte) {
	c, lane := e.comm(h.Context), Lane(h.Lane)
	if c == nil || c.err != nil && lane != Recovery {
		e.refuse(p, h, payload)
		return
	}
	q := &c.lanes[lane]
	r := q.posted.oldestMatch(h)
	e.arrived++
	if r != nil && !r.claims {
		r.order = e.arrived
		e.receiveMatched(r, p, h, payload, true)
		return
	}
	f := e.frames.get(h, payload)
	f.peer, f.order = p, e.arrived
	if r != nil {
		r.claim(f)
		return
	}
	if e.keepsReceives && lane == User { // the sender cannot tell from the goodbye that it waits in vain
		e.drop(f)
		return
	}
	q.unexpected.push(f)
	q.answerProbes(f)
}

func (q *queues) answerProbes(f *frame) {
	for q.probes.head != nil {
		probe := q.probes.oldestMatch(&f.header)
		if probe == nil {
			return
		}
		probe.Status.describe(&f.header, f.payload)
		probe.Complete(nil)
	}
}

func (e *Engine) consume(r *Request, f *frame) {
	r.order, r.rest = f.order, f.rest
	e.receiveMatched(r, f.peer, &f.header, f.payload, false)
	e.frames.put(f)
}

// receiveMatched gives a message to its receive. One of the wrong type is consumed
// without touching the buffer, and one that is too long fills it.
func (e *Engine) receiveMatched(r *Request, p *peer, h *transport.Header, payload []byte, onArrival bool) {
	r.Status.describe(h, payload)
	r.Stored = r.Status.Bytes
	wanted, room := r.data.Type, r.data.Size()
	switch fitOf(r.Status.Type, r.Stored, wanted, room, r.lane) {
	case fits:
	case otherType:
		r.Err, r.Stored = wrongType(r.shownStatus(), wanted), 0
	case overflows:
		r.Err, r.Stored = truncated(r.shownStatus(), room, wanted), room
	case underfills:
		r.Err = tooShort(r.shownStatus(), room, wanted)
	}
	if r.rest != nil {
		e.resume(r, p)
		return
	}
	if h.Kind == kindRTS {
		e.receiveAnnounced(r, p, payload, onArrival)
		return
	}
	r.data.Unpack(payload[:r.Stored], 0)
	r.Complete(nil)
	e.noteTaken(r)
	e.repay(p, h)
}

func (e *Engine) drop(f *frame) {
	e.refuse(f.peer, &f.header, f.payload)
	e.frames.put(f)
}

func (e *Engine) dropUnexpected(q *queues) {
	for q.unexpected.head != nil {
		e.drop(q.unexpected.remove(q.unexpected.head))
	}
}
