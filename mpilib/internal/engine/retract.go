package engine

import (
	"encoding/binary"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// The sender of an RTS can ask for it back. The receiver's engine decides, whatever its program is doing:
//
//	the message is unmatched     it is dropped, and a Done frame says so
//	a receive has matched it     nothing: a CTS or a Done is on its way
//	a matched probe holds it     a CTS, and the bytes collect in a remainder (putback.go)

// Retract brings a send that waits to be matched to an end, for as long as its peer lives. It
// is either cancelled and never received, or completes. Retract does nothing to other requests.
func (r *Request) Retract() {
	if r.announced() {
		c := r.comm
		c.e.control(r.peer, transport.Header{Kind: kindRetract, Context: c.id, Stamp: r.id, Source: int32(c.rank)}, nil)
		c.e.HastenBackground()
	}
}

// announced reports whether r is a send of the program's whose RTS has begun to leave, and has had no answer.
func (r *Request) announced() bool {
	return r.lane == User && (r.state == awaitingCTS || r.state == queued && r.frame.begun && r.frame.isRTS())
}

func (e *Engine) onRetract(p *peer, h *transport.Header) {
	named := func(f *frame) bool {
		return f.peer == p && f.isRTS() && f.rest == nil && decodeRTS(f.payload).request == h.Stamp
	}
	if c := e.comms[h.Context]; c != nil && c.lanes[User].unexpected.head != nil {
		unexpected := &c.lanes[User].unexpected
		for _, f := range unexpected.indexed(bySend).all(h.Stamp) {
			if named(f) {
				e.frames.put(unexpected.remove(f))
				e.control(p, transport.Header{Kind: kindDone, Context: h.Stamp, Tag: doneRetracted}, nil)
				return
			}
		}
	}
	sendOf := func(claim *Request) uint64 { return decodeRTS(claim.frame.payload).request }
	for _, r := range e.claimed.indexed(sendOf).all(h.Stamp) {
		if named(r.frame) {
			e.fetchClaimed(r)
			return
		}
	}
}

// fetchClaimed takes the bytes of a matched probe's message before there is a buffer for them.
func (e *Engine) fetchClaimed(claim *Request) {
	f := claim.frame
	p, o := f.peer, decodeRTS(f.payload)
	f.rest = &remainder{comm: claim.comm, peer: p, size: int(o.size)}
	if o.size > 0 && !p.self {
		e.remainders[claim.id] = f.rest
		binary.NativeEndian.PutUint64(e.small[:], claim.id)
		e.control(p, transport.Header{Kind: kindCTS, Context: o.request, Stamp: o.size}, e.small[:8])
		return
	}
	if o.size > 0 {
		f.rest.bytes = make([]byte, o.size)
		e.requests.find(o.request, p).data.Pack(f.rest.bytes, 0)
	}
	e.control(p, transport.Header{Kind: kindDone, Context: o.request}, nil)
}
