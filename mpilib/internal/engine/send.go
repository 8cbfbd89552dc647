package engine

import (
	"unsafe"

	"github.com/gompi-hpc/gompi/internal/goruntime"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// Mode varies a send.
type Mode uint8

// The modes of a send, which can be combined.
const (
	Sync Mode = 1 << iota // complete only once it is matched
	More                  // the caller does not wait yet, so a transport may coalesce
)

// TrySend sends a short message at once, or does nothing and returns false.
func (c *Comm) TrySend(lane Lane, d *datatype.Buffer, to, tag int, stamp uint64) bool {
	e := c.e
	if to == NoRank || c.laneErr(lane) != nil || lane == User && e.config.Synchronous {
		return false
	}
	p, size := e.known(c.Peer(c.Member(lane, to))), d.Size()
	if p == nil || p.direct == nil || p.err != nil || p.queue.head != nil {
		return false
	}
	e.recall(p)
	if !e.fitsEager(p, size) {
		return false
	}
	c.fillHeader(kindEager, lane, d, tag, stamp, size)
	payload := d.Bytes
	if d.Layout != nil {
		payload = e.view(d, 0, size)
	}
	if p.direct.Send(p.index, &e.header, payload, false) != transport.Taken {
		return false
	}
	p.unconsumed += cost(size)
	e.progress++
	return true
}

func (e *Engine) fitsEager(p *peer, size int) bool {
	return size <= p.limits.Eager && p.unconsumed+cost(size) <= e.creditLimit
}

func (c *Comm) fillHeader(kind transport.Kind, lane Lane, d *datatype.Buffer, tag int, stamp uint64, length int) {
	h := &c.e.header
	h.Context, h.Stamp = c.id, stamp
	h.Source, h.Tag = int32(c.rank), int32(tag)
	h.Type, h.Width = d.Type.Code, d.Type.Size
	h.Length = uint32(length)
	h.Kind, h.Lane = kind, uint8(lane)
}

// PostSend starts a send of d.
func (c *Comm) PostSend(lane Lane, d *datatype.Buffer, to, tag int, stamp uint64, mode Mode) *Request {
	e := c.e
	if mode&Sync == 0 && c.TrySend(lane, d, to, tag, stamp) {
		r := c.newRequest(lane, to, tag)
		r.state = done
		return r
	}
	if to == NoRank {
		r := c.newSend(lane, to, tag)
		r.Complete(c.laneErr(lane))
		return r
	}
	p, size := e.peer(c.Peer(c.Member(lane, to))), d.Size()
	e.recall(p)
	if size <= p.limits.Eager && !e.fitsEager(p, size) {
		e.poll() // credit may be waiting
	}
	r := c.newSend(lane, to, tag) // only now, since a goodbye or a revocation in that poll would find it half made
	eager := mode&Sync == 0 && e.fitsEager(p, size) && (lane != User || !e.config.Synchronous)
	err := c.laneErr(lane)
	// Whether a goodbye has come yet is chance, so it fails only a send that would wait.
	harmless := lane == Recovery || lane == User && (eager || p.keepsReceives)
	if err == nil && (p.gone || !harmless) {
		err = p.err
	}
	if err != nil {
		r.Complete(err)
		return r
	}
	r.peer = p
	r.data.Set(d)
	if eager {
		p.unconsumed += cost(size)
		c.fillHeader(kindEager, lane, &r.data, tag, stamp, size)
		e.transmit(p, e.view(&r.data, 0, size), r, mode&More != 0)
	} else {
		e.sendRTS(r, stamp, mode)
	}
	if !r.Done() && (mode&More != 0 || lane >= Service) {
		e.HastenBackground()
	}
	return r
}

func (c *Comm) newSend(lane Lane, to, tag int) *Request {
	r := c.newRequest(lane, to, tag)
	r.state, r.sending = queued, true
	return r
}

func (e *Engine) sendRTS(r *Request, stamp uint64, mode Mode) {
	o := rts{size: uint64(r.data.Size()), request: r.id}
	if r.data.Layout == nil && r.peer.puller != nil {
		o.address = goruntime.HeapAddress(unsafe.SliceData(r.data.Bytes))
		o.guard = goruntime.HeapAddress(&r.guard)
		r.guard.Store(r.id)
	}
	payload := r.offerRegion(o.append(e.small[:0]))
	if o.size <= maxEnclosed {
		payload = append(payload, e.view(&r.data, 0, int(o.size))...)
	}
	r.comm.fillHeader(kindRTS, r.lane, &r.data, r.tag, stamp, len(payload))
	r.moved = 0
	e.transmit(r.peer, payload, r, mode&More != 0)
	if mode&More == 0 && r.state == awaitingCTS {
		e.sendAhead(r)
	}
}

// control sends a frame that belongs to no request, from a copy if it has to wait.
func (e *Engine) control(p *peer, h transport.Header, payload []byte) {
	if p.gone || e.stopped {
		return
	}
	h.Length = uint32(len(payload))
	e.header = h
	e.transmit(p, payload, nil, false)
}

// transmit sends e.header with its payload, or queues it behind what is waiting.
// r is the send that it starts, if any.
func (e *Engine) transmit(p *peer, payload []byte, r *Request, more bool) {
	h := &e.header
	if p.self {
		own := *h
		e.sent(r, own.Kind, 0)
		e.dispatch(p, &own, payload)
		return
	}
	if more && p.direct == nil {
		e.interruptSleep() // a transport holds nothing back while it is armed
	}
	e.recall(p)
	result := transport.Refused
	if p.link != nil && p.queue.head == nil && !e.polling {
		result = p.link.Send(p.index, h, payload, more)
	}
	if result == transport.Taken {
		e.sent(r, h.Kind, 0)
		e.holding = e.holding || more && p.direct == nil
		return
	}
	if r != nil && h.Kind == kindEager {
		payload = nil // it stays in the request's buffer
	}
	f := e.frames.get(h, payload)
	f.source, f.begun = r, result == transport.Partial
	if r != nil {
		r.frame = f
	}
	p.queue.push(f)
	e.schedule(p)
}

// sent advances a send whose frame has been taken.
func (e *Engine) sent(r *Request, kind transport.Kind, length int) {
	if r == nil {
		return
	}
	r.frame = nil
	switch kind {
	case kindRTS:
		r.state = awaitingCTS
	case kindData:
		e.progress++
		r.peer.chunks++
		r.moved += length
		if r.moved == r.want {
			r.Complete(nil)
		}
	default:
		r.Complete(nil)
	}
}

// schedule sees to it that what p has waiting gets sent.
func (e *Engine) schedule(p *peer) {
	switch {
	case p.link == nil:
		e.dial(p)
	case !p.backlogged:
		p.backlogged = true
		e.backlog = append(e.backlog, p)
		e.interruptSleep()
	}
}

// flush sends what the links will take of the backlog.
func (e *Engine) flush() (moved bool) {
	left := e.backlog[:0]
	for _, p := range e.backlog {
		if e.sendQueued(p) {
			moved = true
		}
		p.backlogged = p.queue.head != nil || p.streams.head != nil
		if p.backlogged {
			left = append(left, p)
		}
	}
	e.backlog = left
	return moved
}

// chunksPerRound keeps a long send from starving the opposite direction.
const chunksPerRound = 4

func (e *Engine) sendQueued(p *peer) (moved bool) {
	e.recall(p)
	for chunks := 0; ; {
		if p.queue.head == nil {
			if p.streams.head == nil || chunks == chunksPerRound {
				return moved
			}
			p.queue.push(e.nextChunk(p.streams.head))
			chunks++
		}
		f := p.queue.head
		if f.header.Kind != withdrawn {
			result := p.link.Send(p.index, &f.header, e.payloadOf(f), f.next != nil && f.next.header.Kind != withdrawn)
			if result != transport.Taken {
				f.begun = f.begun || result == transport.Partial
				return moved
			}
		}
		e.sent(f.source, f.header.Kind, int(f.header.Length))
		e.frames.put(p.queue.pop())
		moved = true
	}
}

func (e *Engine) nextChunk(r *Request) *frame {
	// Short chunks let the reader start early, which gains nothing if it has other work.
	n := r.peer.limits.Chunk
	if r.next != nil || r.moved >= 8*n {
		n = max(n, r.peer.limits.Eager)
	}
	n = min(n, r.want-r.moved)
	if r.data.Layout != nil {
		n = min(n, packedChunk)
	}
	h := transport.Header{Kind: kindData, Context: r.remote.request, Stamp: uint64(r.moved), Length: uint32(n)}
	r.frame = e.frames.get(&h, nil)
	r.frame.source = r
	return r.frame
}

func (f *frame) isRTS() bool { return f.header.Kind == kindRTS }

func (e *Engine) payloadOf(f *frame) []byte {
	switch {
	case f.source == nil || f.isRTS():
		return f.payload
	case f.header.Kind == kindData:
		return e.view(&f.source.data, int(f.header.Stamp), int(f.header.Length))
	}
	return e.view(&f.source.data, 0, int(f.header.Length))
}

// detach frees a send's buffer from its queued frame.
func (r *Request) detach() {
	f := r.frame
	if f == nil || !r.sending {
		return
	}
	switch {
	case !f.begun:
		if f.header.Kind == kindEager {
			r.peer.unconsumed -= cost(int(f.header.Length))
		}
		f.header.Kind = withdrawn
	case !f.isRTS():
		f.payload = append(f.payload, r.comm.e.payloadOf(f)...)
	}
	f.source, r.frame = nil, nil
}
