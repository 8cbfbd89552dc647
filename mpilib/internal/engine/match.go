package engine

import "github.com/gompi-hpc/gompi/mpilib/internal/transport"

// queues holds the two sides of one lane that have yet to meet, oldest first.
type queues struct {
	posted     requestList
	probes     requestList
	unexpected arrivals
}

func matches(rank, tag int, h *transport.Header) bool {
	return (rank == int(h.Source) || rank == AnySource) && (tag == int(h.Tag) || tag == AnyTag)
}

// TryRecv receives a message of d's own type straight from shared memory, if it is
// the next from that rank and comes within a few microseconds, and fills in st.
// Otherwise it does nothing and returns false.
func (c *Comm) TryRecv(lane Lane, d *Data, from, tag int, st *Status) bool {
	e, q := c.e, &c.lanes[lane]
	if from < 0 || e.shared == nil || q.posted.head != nil || q.unexpected.head != nil || c.laneErr(lane) != nil {
		return false
	}
	// Every so often the general path gives the other peers and transports their turn.
	const generalEvery, tries = 64, 128
	s, index := &e.waiting, c.Peer(from)
	source := e.shared.SourceOf(index)
	if s.visits++; source == nil || s.visits%generalEvery == 0 || e.background.armed || len(e.backlog) > 0 {
		return false
	}
	patience := tries
	if e.sharesCPU() {
		patience = 1
	}
	h, payload := source.Peek(patience)
	if h == nil || h.Kind != transport.Eager || h.Context != c.id || h.Lane != uint8(lane) || !matches(from, tag, h) {
		return false
	}
	p, room := e.peer(index), d.Size()
	if (Type{h.Type, h.Width}) != d.Type || len(payload) > room || len(payload) < room && lane >= Service || p.gone {
		return false
	}
	st.describe(h, payload)
	d.Unpack(payload, 0)
	source.Skip(len(payload))
	e.progress++
	e.owe(p, len(payload))
	return true
}

// PostRecv starts a receive into d.
func (c *Comm) PostRecv(lane Lane, d *Data, from, tag int) *Request {
	r := c.newRequest(lane, from, tag)
	r.state = posted
	r.data.set(d)
	// What follows is post, spelled out for a receive that will wait for a live, known peer.
	if q := &c.lanes[lane]; from >= 0 && q.unexpected.head == nil && c.err == nil && c.broken == nil {
		if index, peers := c.Peer(from), c.e.peers; index < len(peers) && peers[index] != nil && peers[index].err == nil {
			r.peer = peers[index]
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
		c.enlist(q, r)
	case r.state == probing:
		r.Status.describe(&f.header, f.payload)
		r.Complete(nil)
	case r.claims:
		r.claim(q.unexpected.remove(f))
	default:
		c.e.consume(r, q.unexpected.remove(f))
	}
}

// enlist leaves r to wait for a message, unless it is known that none will come.
func (c *Comm) enlist(q *queues, r *Request) {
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
	r.frame = f
	r.Complete(nil)
	r.state = claimed
}

// Receive turns a matched probe that is done into the receive of its message,
// under a new generation.
func (r *Request) Receive(d Data) {
	r.renew()
	r.completer = nil
	if r.state != claimed {
		return // it probed NoRank
	}
	f := r.frame
	r.state, r.claims, r.frame, r.data = posted, false, nil, d
	if err := r.comm.laneErr(r.lane); err != nil {
		r.comm.e.drop(f)
		r.Complete(err)
		return
	}
	r.comm.e.consume(r, f)
}

// arrive matches an Eager or Offer frame.
func (e *Engine) arrive(p *peer, h *transport.Header, payload []byte) {
	c, lane := e.comm(h.Context), Lane(h.Lane)
	if c.err != nil && lane != Recovery {
		e.repay(p, h)
		return
	}
	q := &c.lanes[lane]
	r := q.posted.head
	for r != nil && !matches(r.rank, r.tag, h) {
		r = r.next
	}
	if r != nil && !r.claims {
		e.meet(r, p, h, payload, true)
		return
	}
	f := e.frames.get(h, payload)
	f.peer = p
	if r != nil {
		r.claim(f)
		return
	}
	q.unexpected.push(f)
	for probe := q.probes.head; probe != nil; {
		next := probe.next
		if matches(probe.rank, probe.tag, h) {
			probe.Status.describe(h, payload)
			probe.Complete(nil)
		}
		probe = next
	}
}

func (e *Engine) consume(r *Request, f *frame) {
	e.meet(r, f.peer, &f.header, f.payload, false)
	e.frames.put(f)
}

// meet gives a message to its receive. One of the wrong type is consumed
// without touching the buffer, and one that is too long fills it.
func (e *Engine) meet(r *Request, p *peer, h *transport.Header, payload []byte, onArrival bool) {
	r.Status.describe(h, payload)
	r.Stored = r.Status.Bytes
	sent, wanted := r.Status.Type, r.data.Type
	if sent != wanted && r.Stored > 0 && sent.Code != 0 && wanted.Code != 0 {
		r.Err, r.Stored = wrongType(r.Status, wanted), 0
	} else if room := r.data.Size(); r.Stored > room {
		r.Err, r.Stored = truncated(r.Status, room, wanted), room
	} else if r.Stored < room && r.lane >= Service {
		r.Err = tooShort(r.Status, room, wanted)
	}
	if h.Kind == transport.Offer {
		e.accept(r, p, decodeOffer(payload), onArrival)
		return
	}
	r.data.Unpack(payload[:r.Stored], 0)
	r.Complete(nil)
	e.repay(p, h)
}

func (e *Engine) drop(f *frame) {
	e.repay(f.peer, &f.header)
	e.frames.put(f)
}

func (e *Engine) dropUnexpected(q *queues) {
	for q.unexpected.head != nil {
		e.drop(q.unexpected.remove(q.unexpected.head))
	}
}

func (e *Engine) repay(p *peer, h *transport.Header) {
	if h.Kind == transport.Eager {
		e.owe(p, int(h.Length))
	}
}

// owe returns the credit of a consumed eager message, a good part of a window at a time.
func (e *Engine) owe(p *peer, length int) {
	if p.owed += cost(length); p.owed >= e.window/8 {
		e.sendCredit(p)
	}
}

func (e *Engine) sendCredit(p *peer) {
	owed := p.owed
	p.owed = 0
	e.control(p, transport.Header{Kind: transport.Credit, Stamp: uint64(owed)}, nil)
}

func cost(length int) int { return length + frameOverhead }
