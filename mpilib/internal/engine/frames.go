package engine

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// The kinds of frame. docs/internals/messages.md gives each one's fields.
const (
	withdrawn      transport.Kind = 0 // marks a queued frame that is no longer to be sent
	kindEager      transport.Kind = 1 // a whole message
	kindRTS        transport.Kind = 2 // request to send: announces a message that waits to be matched
	kindCTS        transport.Kind = 3 // clear to send: asks for the bytes of that message
	kindData                      = transport.Data
	kindDone       transport.Kind = 5  // the receiver needs no more Data
	kindCredit     transport.Kind = 6  // eager messages have been consumed
	kindRevoke     transport.Kind = 7  // a communicator is unusable
	kindWatch      transport.Kind = 8  // only makes a link, or wakes the receiver
	kindGoodbye    transport.Kind = 9  // the sender has finished
	kindRetract    transport.Kind = 10 // the sender of an RTS asks for it back
	kindInvalidate transport.Kind = 11 // the sender of an RTS asks that its memory be read no more
)

// frame is a stored frame: one that waits for room on a link, or an arrival
// that waits for its receive.
type frame struct {
	header  transport.Header
	payload []byte     // a copy, unless source is set
	source  *Request   // the send whose buffer holds the payload, or that this frame announces
	peer    *peer      // where an arrival came from
	begun   bool       // the transport has taken a prefix
	order   uint64     // of an arrival
	rest    *remainder // of an arrival that has been put back
	next    *frame

	older, newer *frame // among arrivals
	entries      *entry[frame]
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

func (q *frameQueue) pop() *frame {
	f := q.head
	q.head, f.next = f.next, nil
	if q.head == nil {
		q.tail = nil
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
	free  [bits.UintSize]frameStack
	bytes int
}

type frameStack struct {
	top    *frame
	length int
	unused int // the least length since the last trim
}

func (s *frameStack) pop() *frame {
	f := s.top
	s.top, f.next = f.next, nil
	s.length--
	s.unused = min(s.unused, s.length)
	return f
}

func sizeClass(n int) int { return bits.Len(uint(max(n, smallestBuffer) - 1)) }

func newFrame(room int) *frame {
	if room > smallestBuffer {
		return &frame{payload: make([]byte, 0, room)}
	}
	// Long queues are mostly of these. One object spares each a cache miss, and the collector half its work.
	f := new(struct {
		frame
		buffer [smallestBuffer]byte
	})
	f.payload = f.buffer[:0]
	return &f.frame
}

func (p *framePool) get(h *transport.Header, payload []byte) *frame {
	class := sizeClass(len(payload))
	var f *frame
	if p.free[class].top == nil {
		f = newFrame(1 << class)
	} else {
		f = p.free[class].pop()
		p.bytes -= frameOverhead + cap(f.payload)
	}
	f.header, f.payload = *h, append(f.payload, payload...)
	return f
}

func (p *framePool) put(f *frame) {
	if p.bytes >= idleFrameBytes {
		return
	}
	stack := &p.free[bits.Len(uint(cap(f.payload)))-1]
	f.payload, f.begun = f.payload[:0], false
	f.source, f.peer = nil, nil
	f.rest = nil
	f.next, stack.top = stack.top, f
	stack.length++
	p.bytes += frameOverhead + cap(f.payload)
}

// rts is the payload of an RTS frame.
type rts struct {
	size    uint64
	request uint64
	address uint64 // of the bytes, or 0 if they are not contiguous
	guard   uint64 // address of a word that holds request for as long as the bytes are valid
}

const (
	rtsSize = 32
	// maxEnclosed is the longest message whose bytes follow its RTS, in the same frame.
	// They take no credit, since a receiver keeps them in room that it has anyway.
	maxEnclosed = smallestBuffer - rtsSize
)

// enclosed returns the bytes of the message that an RTS announces, or nil if they are not in it.
func enclosed(payload []byte) []byte {
	rest := payload[rtsSize:]
	if len(rest) > maxEnclosed || uint64(len(rest)) != decodeRTS(payload).size {
		return nil
	}
	return rest
}

func validRTS(payload []byte) bool {
	if len(payload) < rtsSize || decodeRTS(payload).size > math.MaxInt {
		return false
	}
	return len(payload) == rtsSize || len(payload) == rtsSize+offerSize || enclosed(payload) != nil
}

func (o *rts) append(b []byte) []byte {
	b = binary.NativeEndian.AppendUint64(b, o.size)
	b = binary.NativeEndian.AppendUint64(b, o.request)
	b = binary.NativeEndian.AppendUint64(b, o.address)
	return binary.NativeEndian.AppendUint64(b, o.guard)
}

func decodeRTS(b []byte) rts {
	word := binary.NativeEndian.Uint64
	return rts{size: word(b), request: word(b[8:]), address: word(b[16:]), guard: word(b[24:])}
}

// describe sets s from an Eager or RTS frame.
func (s *Status) describe(h *transport.Header, payload []byte) {
	s.describeEager(h, len(payload))
	if h.Kind == kindRTS {
		s.Bytes = int(binary.NativeEndian.Uint64(payload))
	}
}

func (s *Status) describeEager(h *transport.Header, length int) {
	s.Source, s.Tag = int(h.Source), int(h.Tag)
	s.Bytes, s.Type = length, typeOf(h)
	s.Stamp = h.Stamp
}

// typeOf returns the element type that an Eager or RTS frame names.
func typeOf(h *transport.Header) datatype.Type { return datatype.Type{Code: h.Type, Size: h.Width} }
