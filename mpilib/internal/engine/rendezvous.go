package engine

import (
	"cmp"
	"encoding/binary"
	"errors"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/cache"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// A message that is long, synchronous or out of credit is announced first, by a
// request to send (RTS). The receiver answers with a clear to send (CTS):
//
//	sender            receiver
//	RTS     ───────►  matches a receive
//	        ◄───────  CTS
//	Data... ───────►
//
// A message of a few bytes is enclosed in its RTS, and the receiver answers Done.
// On one node the receiver may instead read the sender's memory, at once or when
// the Data stops coming (copy.go), and answer Done. It also answers Done, with a tag that
// says why, if it can no longer use the communicator. For a link with RDMA see rdma.go.

// cacheable is how much may be arriving at once and still be expected to be in
// the last-level cache when the program reads it.
const cacheable = 12 << 20

// sendAhead spends the wait for CTS on the first chunk. That counts only if
// the RTS matched as it arrived, which CTS then says.
func (e *Engine) sendAhead(r *Request) {
	p := r.peer
	n := p.limits.Chunk
	if p.direct == nil || p.backlogged || e.policy.takesTurns() || r.data.Size() <= n {
		return
	}
	e.header = transport.Header{Kind: kindData, Context: latestRTS, Length: uint32(n)}
	if p.direct.Send(p.index, &e.header, e.view(&r.data, 0, n), false) == transport.Taken {
		r.moved = n
	}
}

const (
	latestRTS = 0 // the context of a Data frame that is sent ahead
	tookAhead = 1 // the tag of a CTS that keeps such a frame
)

// receiveAnnounced brings the message of an RTS into r.
func (e *Engine) receiveAnnounced(r *Request, p *peer, payload []byte, onArrival bool) {
	o, bytes := decodeRTS(payload), enclosed(payload)
	switch {
	case bytes != nil && !p.self && !p.gone:
		r.beginTransfer(p, o)
		r.data.Unpack(bytes[:r.want], 0)
		e.finishReceive(r)
	case !e.read(r, p, payload):
		e.clearToSend(r, p, o, onArrival)
	}
}

// clearToSend starts the transfer of an announced message into r.
func (e *Engine) clearToSend(r *Request, p *peer, o rts, onArrival bool) {
	r.beginTransfer(p, o)
	switch {
	case p.self:
		e.copyFromSelf(r)
	case p.gone:
		r.Complete(p.err)
	case r.want == 0:
		e.finishReceive(r)
	default:
		// A sender that shares this CPU would have to run again for each ringful.
		pulls := e.policy.takesTurns()
		if pulls && r.want <= copyPiece && e.pull(r) {
			return
		}
		if e.receiving.head == nil {
			e.incoming = 0
		}
		e.incoming = min(e.incoming, cacheable) + min(r.want, cacheable+1)
		e.receiving.push(r)
		if e.nextPull == nil {
			e.nextPull = r
		}
		p.cleared = r.id
		binary.NativeEndian.PutUint64(e.small[:], r.id)
		h := transport.Header{Kind: kindCTS, Context: o.request, Stamp: uint64(r.want)}
		if onArrival && r.want == r.Status.Bytes {
			p.ahead, h.Tag = r.id, tookAhead
		}
		e.control(p, h, e.small[:8])
		if pulls {
			e.pull(r)
		}
	}
}

// beginTransfer takes a matched receive out of its queue, to wait for Data.
func (r *Request) beginTransfer(p *peer, o rts) {
	r.leaveQueue()
	r.state = receiving
	r.peer, r.remote = p, o
	r.moved, r.want = 0, r.Stored
	r.pulled = 0
}

// endTransfer is the part of Complete for a receive that has begun a transfer.
func (e *Engine) endTransfer(r *Request, err error) {
	if e.nextPull == r {
		e.nextPull = r.next
	}
	if r.list != nil {
		r.list.remove(r)
	}
	if err == nil {
		e.noteTaken(r)
	}
}

func (e *Engine) finishReceive(r *Request) {
	r.Complete(nil)
	e.control(r.peer, transport.Header{Kind: kindDone, Context: r.remote.request}, nil)
}

func (e *Engine) onCTS(p *peer, h *transport.Header, payload []byte) error {
	r := e.requests.find(h.Context, p)
	switch {
	case r == nil || !r.sending || r.onAnswer(false) || r.state != awaitingCTS:
		return nil // abandoned
	case len(payload) != 8 || h.Stamp == 0 || h.Stamp > uint64(r.data.Size()):
		return errors.New("it asked for bytes that were not announced")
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

// The tags of a Done frame.
const (
	doneReceived    = 0
	doneClosed      = 1 // the receiver has closed the communicator
	doneBroken      = 2 // a failure has taken the communicator from the receiver
	doneFinished    = 3 // the receiver has finished, and kept no receive for the message
	doneRetracted   = 4 // the sender asked for the message back
	doneInvalidated = 5 // the receiver will not read the sender's memory
)

// refuse accounts for a message that nothing can receive. A collective's sender
// hears more from the revocation or the audit.
func (e *Engine) refuse(p *peer, h *transport.Header, payload []byte) {
	e.noteDropped(h)
	e.repay(p, h)
	if h.Kind != kindRTS || Lane(h.Lane) == Collective {
		return
	}
	done := transport.Header{Kind: kindDone, Context: decodeRTS(payload).request, Tag: doneBroken}
	if _, intact := e.tombstones.find(h.Context); intact {
		done.Tag = doneClosed
	}
	if e.keepsReceives {
		done.Tag = doneFinished
	}
	e.control(p, done, nil)
}

func (e *Engine) onDone(p *peer, h *transport.Header) {
	r := e.requests.find(h.Context, p)
	switch {
	case r == nil || !r.sending || r.onAnswer(h.Tag == doneReceived):
	case r.state != awaitingCTS && r.state != streaming:
	case h.Tag == doneReceived:
		r.detach()
		r.Complete(nil)
	case h.Tag == doneClosed:
		r.Abandon(cmp.Or(r.cancelled.cause, e.peerError(p, ClosedComm, nil)))
	case h.Tag == doneRetracted:
		r.onRetracted()
	case h.Tag == doneFinished:
		r.Abandon(cmp.Or(r.cancelled.cause, e.peerError(p, Finished, nil)))
	default:
		r.Abandon(errGivenUpBy(r.rank))
	}
}

func (e *Engine) onData(p *peer, h *transport.Header, payload []byte) error {
	id := h.Context
	if id == latestRTS {
		id = p.ahead
	}
	r := e.requests.find(id, p)
	switch {
	case len(payload) == 0:
		return nil
	case r == nil || r.state != receiving:
		return e.collect(id, p, h, payload)
	case !r.expects(h):
		return errUnaskedBytes
	case r.moved+len(payload) <= r.pulled:
	case r.data.Layout != nil:
		r.data.Unpack(payload, r.moved)
	case unsafe.SliceData(payload) == &r.data.Bytes[r.moved]: // the transport used Place
	case e.incoming > cacheable:
		cache.CopyPast(r.data.Bytes[r.moved:], payload)
	default:
		cache.Overwrite(r.data.Bytes[r.moved:], payload)
	}
	r.moved += len(payload)
	if r.moved == r.want {
		r.Complete(nil)
	}
	return nil
}

func (r *Request) expects(h *transport.Header) bool {
	return h.Stamp == uint64(r.moved) && uint64(h.Length) <= uint64(r.want-r.moved)
}

// ExpectsData implements transport.Engine. A sender streams in the order that it is cleared to.
func (e *Engine) ExpectsData(peer int) bool {
	p := e.peer(peer)
	r := e.requests.find(p.cleared, p)
	return r != nil && r.state == receiving
}

// Place implements transport.Engine.
func (e *Engine) Place(peer int, h *transport.Header) []byte {
	r := e.requests.find(h.Context, e.peer(peer))
	if r == nil || r.state != receiving || r.data.Layout != nil || !r.expects(h) {
		return nil
	}
	return r.data.Bytes[r.moved : r.moved+int(h.Length)]
}
