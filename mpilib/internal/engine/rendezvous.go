package engine

import (
	"encoding/binary"
	"errors"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/cache"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// A message that is long, synchronous or out of credit is offered first:
//
//	sender            receiver
//	Offer   ───────►  matches a receive
//	        ◄───────  Accept
//	Data... ───────►
//
// On one node the receiver may instead read the sender's memory, at once or when
// the Data stops coming, and answer Done.

// cacheable is how much may be arriving at once and still be expected to be in
// the last-level cache when the program reads it.
const cacheable = 12 << 20

// sendAhead spends the wait for Accept on the first chunk. That counts only if
// the offer matched as it arrived, which Accept then says.
func (e *Engine) sendAhead(r *Request) {
	p := r.peer
	n := p.limits.Chunk
	if !p.shared || p.backlogged || e.takesTurns() || r.data.Size() <= n {
		return
	}
	e.header = transport.Header{Kind: transport.Data, Context: latestOffer, Length: uint32(n)}
	if e.shared.Send(p.index, &e.header, e.view(&r.data, 0, n), false) == transport.Taken {
		r.moved = n
	}
}

const (
	latestOffer = 0 // the context of a Data frame that is sent ahead
	tookAhead   = 1 // the tag of an Accept that keeps such a frame
)

// accept starts the transfer of an offered message into r.
func (e *Engine) accept(r *Request, p *peer, o offer, onArrival bool) {
	if r.list != nil {
		r.list.remove(r)
	}
	r.state, r.peer, r.remote, r.moved, r.want = receiving, p, o, 0, r.Stored
	switch {
	case p.self:
		e.copyFromSelf(r)
	case p.gone:
		r.Complete(p.err)
	case r.want == 0:
		e.finishReceive(r)
	case e.takesTurns() && e.pull(r):
		// The sender is probably not running, and would have to be for each ringful.
	default:
		if e.receiving.head == nil {
			e.incoming = 0
		}
		e.incoming = min(e.incoming, cacheable) + min(r.want, cacheable+1)
		e.receiving.push(r)
		binary.NativeEndian.PutUint64(e.small[:], r.id)
		h := transport.Header{Kind: transport.Accept, Context: o.request, Stamp: uint64(r.want)}
		if onArrival && r.want == r.Status.Bytes {
			p.ahead, h.Tag = r.id, tookAhead
		}
		e.control(p, h, e.small[:8])
	}
}

func (e *Engine) finishReceive(r *Request) {
	r.Complete(nil)
	e.control(r.peer, transport.Header{Kind: transport.Done, Context: r.remote.request}, nil)
}

func (e *Engine) copyFromSelf(r *Request) {
	s := e.requests.find(r.remote.request, r.peer)
	if s == nil || s.state != offered {
		r.Complete(Errorf(ErrRevoked, "the matching send was abandoned"))
		return
	}
	for from := 0; from < r.want; from += packedChunk {
		r.data.Unpack(e.view(&s.data, from, min(packedChunk, r.want-from)), from)
	}
	s.Complete(nil)
	r.Complete(nil)
}

// pull reads what r still lacks from the sender's memory. If the sender had let
// go of its buffer by then, what was read is overwritten by Data already on its way.
func (e *Engine) pull(r *Request) bool {
	o := &r.remote
	if o.address == 0 || r.data.Layout != nil || !r.peer.shared {
		return false
	}
	address := o.address + uint64(r.moved)
	o.address = 0 // once is enough
	if !e.shared.Pull(r.peer.index, r.data.Bytes[r.moved:r.want], address, o.guard, o.request) {
		return false
	}
	e.finishReceive(r)
	return true
}

// pullStalled completes one receive whose sender is busy with something else.
func (e *Engine) pullStalled() bool {
	for r := e.receiving.head; r != nil; r = r.next {
		if e.pull(r) {
			return true
		}
	}
	return false
}

func (e *Engine) onAccept(p *peer, h *transport.Header, payload []byte) error {
	r := e.requests.find(h.Context, p)
	switch {
	case r == nil || r.state != offered:
		return nil // abandoned
	case len(payload) != 8 || h.Stamp == 0 || h.Stamp > uint64(r.data.Size()):
		return errors.New("it accepted bytes that were not offered")
	}
	r.state, r.want = streaming, int(h.Stamp)
	if h.Tag != tookAhead || r.want != r.data.Size() {
		r.moved = 0
	}
	r.remote.request = binary.NativeEndian.Uint64(payload)
	p.streams.push(r)
	e.schedule(p)
	return nil
}

func (e *Engine) onDone(p *peer, h *transport.Header) {
	if r := e.requests.find(h.Context, p); r != nil && (r.state == offered || r.state == streaming) {
		r.detach()
		r.Complete(nil)
	}
}

func (e *Engine) onData(p *peer, h *transport.Header, payload []byte) error {
	id := h.Context
	if id == latestOffer {
		id = p.ahead
	}
	r := e.requests.find(id, p)
	switch {
	case r == nil || r.state != receiving || len(payload) == 0:
		return nil // abandoned, or pulled
	case !r.expects(h):
		return errors.New("it sent bytes that were not asked for")
	case r.data.Layout != nil:
		r.data.Unpack(payload, r.moved)
	case unsafe.SliceData(payload) == &r.data.Bytes[r.moved]: // the transport used Place
	case e.incoming > cacheable:
		cache.CopyPast(r.data.Bytes[r.moved:], payload)
	default:
		copy(r.data.Bytes[r.moved:], payload)
	}
	if r.moved += len(payload); r.moved == r.want {
		r.Complete(nil)
	}
	return nil
}

func (r *Request) expects(h *transport.Header) bool {
	return h.Stamp == uint64(r.moved) && uint64(h.Length) <= uint64(r.want-r.moved)
}

// Place implements transport.Host.
func (e *Engine) Place(peer int, h *transport.Header) []byte {
	r := e.requests.find(h.Context, e.peer(peer))
	if r == nil || r.state != receiving || r.data.Layout != nil || !r.expects(h) {
		return nil
	}
	return r.data.Bytes[r.moved : r.moved+int(h.Length)]
}
