package engine

import (
	"encoding/binary"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// On a link with RDMA, the RTS of a long message names its registered bytes, and the receiver reads them:
//
//	sender            receiver
//	RTS     ───────►  matches a receive
//	        ◄═══════  reads
//	        ◄───────  Done
//
// The receiver may answer with a CTS all the same, and then does not read.
//
// Neither side can take its buffer from the device, so a request that is abandoned is first
// releasing. A receive waits for its read to end. A send asks for its region back with an
// Invalidate frame, and waits for any answer. If its peer is lost, it waits for the transport instead.

// offer is what such an RTS has after its first rtsSize bytes.
type offer struct {
	transport.Remote
	invalidations uint64 // how many Invalidate frames came before it. A later one makes it void
}

const (
	offerSize = 24
	// A shorter message is copied sooner than it is registered.
	shortestRead = 64 << 10
)

func (o offer) append(b []byte) []byte {
	b = binary.NativeEndian.AppendUint64(b, o.Address)
	b = binary.NativeEndian.AppendUint64(b, o.Key)
	return binary.NativeEndian.AppendUint64(b, o.invalidations)
}

func decodeOffer(b []byte) offer {
	word := binary.NativeEndian.Uint64
	return offer{transport.Remote{Address: word(b), Key: word(b[8:])}, word(b[16:])}
}

// rdmaPeer is the part of a peer that a link with RDMA needs.
type rdmaPeer struct {
	rdma                  transport.RDMA // the link, if it has that ability
	reads                 requestList    // receives whose buffers the device is filling
	invalidationsSent     uint64
	invalidationsReceived uint64
}

// rdmaRequest is the same part of a request.
type rdmaRequest struct {
	region    transport.Region // of a send, while its receiver may read it
	abandoned error            // why it is releasing
}

// RDMA returns that ability of a peer's link, or nil.
func (e *Engine) RDMA(peer int) transport.RDMA {
	p := e.known(peer)
	if p == nil || p.gone || p.rdma == nil {
		return nil
	}
	e.interruptSleep() // a transfer may need polls that no descriptor asks for
	return p.rdma
}

// Register is [transport.RDMA.Register]. It returns nil if no transport has that ability.
func (e *Engine) Register(memory []byte, writable bool) transport.Region {
	for _, t := range e.transports {
		if rdma, ok := t.(transport.RDMA); ok {
			return rdma.Register(memory, writable)
		}
	}
	return nil
}

// MayWrite reports whether a peer's device can still write to this rank's regions. That outlasts its link.
func (e *Engine) MayWrite(peer int) bool {
	p := e.peer(peer)
	return !p.gone || p.rdma != nil && p.rdma.MayWrite(peer)
}

// disconnect has the device give back the buffers of a peer that is gone.
func (e *Engine) disconnect(p *peer) {
	if p.rdma != nil {
		p.rdma.Disconnect(p.index, p.proved)
		e.interruptSleep()
	}
}

// offerRegion adds to the RTS of a send where its receiver can read it, if the message is worth that.
func (r *Request) offerRegion(payload []byte) []byte {
	p := r.peer
	if p.rdma == nil || r.data.Layout != nil || len(r.data.Bytes) < shortestRead {
		return payload
	}
	r.region = p.rdma.Register(r.data.Bytes, false)
	if r.region == nil {
		return payload
	}
	return offer{r.region.Remote(), p.invalidationsSent}.append(payload)
}

// closeRegion is for a send whose receiver will read no more.
func (r *Request) closeRegion() {
	if r.region != nil {
		r.region.Close()
		r.region = nil
	}
}

// read starts to read an announced message into r, and reports whether it has.
func (e *Engine) read(r *Request, p *peer, payload []byte) bool {
	if len(payload) != rtsSize+offerSize || p.rdma == nil || p.gone || r.data.Layout != nil || r.Stored == 0 {
		return false
	}
	o := decodeOffer(payload[rtsSize:])
	e.interruptSleep() // as in RDMA
	if o.invalidations != p.invalidationsReceived || !p.rdma.Read(p.index, r.data.Bytes[:r.Stored], o.Remote, (*readEnd)(r)) {
		return false
	}
	r.beginTransfer(p, decodeRTS(payload))
	r.state = reading
	p.reads.push(r)
	e.noteTaken(r) // it cannot be put back
	return true
}

// readEnd is a receive as a transport.Completion.
type readEnd Request

func (end *readEnd) Transferred(err error) {
	r := (*Request)(end)
	e, p := r.comm.e, r.peer
	if err != nil && !e.stopped {
		e.lose(p, Died, err) // which abandons r
	}
	r.completeReleased(r.abandoned)
	e.control(p, transport.Header{Kind: kindDone, Context: r.remote.request}, nil)
}

// release is Abandon for a request whose buffer the device may be using. It returns false for any other.
func (r *Request) release(err error) bool {
	switch {
	case r.state == reading:
		r.state, r.abandoned = releasing, err
	case r.state == queued && !r.frame.begun:
		r.closeRegion() // no peer has heard of it
	case r.region != nil:
		r.invalidate(err)
		if r.peer.gone || r.comm.e.stopped {
			r.closeUnanswered()
		}
	}
	return r.state == releasing
}

// invalidate asks for the region of a send back, unless it has.
func (r *Request) invalidate(err error) {
	if r.state == releasing {
		return
	}
	e, p := r.comm.e, r.peer
	r.detach()
	r.state, r.abandoned = releasing, err
	p.invalidationsSent++
	e.control(p, transport.Header{Kind: kindInvalidate, Context: r.id}, nil)
	e.HastenBackground()
}

// closeUnanswered leaves the end of a send to the transport. Its peer may live, and still be reading.
func (r *Request) closeUnanswered() {
	r.region.CloseLater((*offerEnd)(r))
	r.region = nil
	r.cancelled.quiet = 0 // or a review could revoke the communicator meanwhile
}

// offerEnd is such a send as a transport.Completion.
type offerEnd Request

func (end *offerEnd) Transferred(error) {
	r := (*Request)(end)
	r.completeReleased(r.abandoned)
}

func (r *Request) completeReleased(err error) {
	r.abandoned = nil
	r.Complete(err)
}

// onInvalidate voids every offer from p that no read has begun on, since to find the one would need a search.
func (e *Engine) onInvalidate(p *peer, h *transport.Header) {
	p.invalidationsReceived++
	for r := p.reads.head; r != nil; r = r.next {
		if r.remote.request == h.Context {
			return // the end of the read answers
		}
	}
	e.control(p, transport.Header{Kind: kindDone, Context: h.Context, Tag: doneInvalidated}, nil)
}

// onAnswer takes note of a CTS or a Done for a send, and reports whether that has ended it.
func (r *Request) onAnswer(received bool) bool {
	r.closeRegion()
	switch {
	case r.state != releasing:
		return false
	case received:
		r.completeReleased(nil)
	default:
		r.completeReleased(r.abandoned)
	}
	return true
}
