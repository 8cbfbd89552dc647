package engine

import (
	"encoding/binary"
	"math/bits"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// frame is a frame at rest: one that waits for room on a link, or an arrival
// that waits for its receive.
type frame struct {
	header  transport.Header
	payload []byte   // a copy, unless source is set
	source  *Request // the send whose buffer holds the payload, or that this frame offers
	peer    *peer    // where an arrival came from
	begun   bool     // the transport has taken a prefix
	next    *frame

	older, newer *frame // among arrivals
}

type frameQueue struct{ head, tail *frame }

func (q *frameQueue) push(f *frame) {
	if q.head == nil {
		q.head = f
	} else {
		q.tail.next = f
	}
	q.tail = f
}

func (q *frameQueue) pop() *frame { return q.removeAfter(nil) }

// removeAfter unlinks the frame that follows prev, or the first if prev is nil.
func (q *frameQueue) removeAfter(prev *frame) *frame {
	link := &q.head
	if prev != nil {
		link = &prev.next
	}
	f := *link
	*link, f.next = f.next, nil
	if q.tail == f {
		q.tail = prev
	}
	return f
}

const (
	smallestBuffer = 64
	frameOverhead  = 128     // what a frame costs beyond its payload
	idleFrameBytes = 8 << 20 // beyond this, spent frames go to the collector
)

// framePool keeps spent frames by the power of two that their buffers hold.
type framePool struct {
	free  [bits.UintSize]*frame
	bytes int
}

func sizeClass(n int) int { return bits.Len(uint(max(n, smallestBuffer) - 1)) }

func (p *framePool) get(h *transport.Header, payload []byte) *frame {
	class := sizeClass(len(payload))
	f := p.free[class]
	if f == nil {
		f = &frame{payload: make([]byte, 0, 1<<class)}
	} else {
		p.free[class], f.next = f.next, nil
		p.bytes -= frameOverhead + cap(f.payload)
	}
	f.header, f.payload = *h, append(f.payload, payload...)
	return f
}

func (p *framePool) put(f *frame) {
	if p.bytes >= idleFrameBytes {
		return
	}
	class := bits.Len(uint(cap(f.payload))) - 1
	f.payload, f.source, f.peer, f.begun = f.payload[:0], nil, nil, false
	f.next, p.free[class] = p.free[class], f
	p.bytes += frameOverhead + cap(f.payload)
}

// offer is the payload of an Offer frame.
type offer struct {
	size    uint64
	request uint64
	address uint64 // of the bytes, or 0 if they are not contiguous
	guard   uint64 // address of a word that holds request for as long as the bytes are valid
}

const offerSize = 32

func (o *offer) encode(b *[offerSize]byte) {
	binary.NativeEndian.PutUint64(b[0:], o.size)
	binary.NativeEndian.PutUint64(b[8:], o.request)
	binary.NativeEndian.PutUint64(b[16:], o.address)
	binary.NativeEndian.PutUint64(b[24:], o.guard)
}

func decodeOffer(b []byte) offer {
	word := binary.NativeEndian.Uint64
	return offer{size: word(b), request: word(b[8:]), address: word(b[16:]), guard: word(b[24:])}
}

// describe sets s from an Eager or Offer frame.
func (s *Status) describe(h *transport.Header, payload []byte) {
	s.Source, s.Tag, s.Bytes, s.Type, s.Stamp = int(h.Source), int(h.Tag), len(payload), Type{h.Type, h.Width}, h.Stamp
	if h.Kind == transport.Offer {
		s.Bytes = int(binary.NativeEndian.Uint64(payload))
	}
}
