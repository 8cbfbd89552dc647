package engine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// A cancelled receive whose sender has fallen quiet puts its message back among
// the arrivals, in its old place. The sender is not told: it goes on sending to the
// old request's id, and the bytes collect in a remainder until a receive wants them.

// remainder is the transfer of a message that has been put back.
type remainder struct {
	comm    *Comm
	peer    *peer
	size    int
	bytes   []byte // so far
	receive uint64 // the request that last matched the message, or 0
}

// pattern is the messages of one rank that a receive could have matched.
type pattern struct {
	comm        uint64
	source, tag int
}

// latest holds, for each pattern, the order of the latest message that it has taken.
// An earlier message that it matches cannot go back: the program would get the two out of order.
type latest map[pattern]uint64

func (l latest) add(p pattern, order uint64) { l[p] = max(l[p], order) }

func (l latest) overtakes(r *Request) bool {
	id, s := r.comm.id, &r.Status
	return l[pattern{id, s.Source, s.Tag}] > r.order || l[pattern{id, s.Source, AnyTag}] > r.order
}

func (r *Request) pattern() pattern { return pattern{r.comm.id, r.Status.Source, r.tag} }

// anyUnfinished reports whether some message is matched and could yet be put back.
func (e *Engine) anyUnfinished() bool { return e.receiving.head != nil || e.claimed.head != nil }

// unfinished yields the requests of those messages.
func (e *Engine) unfinished(yield func(*Request) bool) {
	for _, r := range [...]*Request{e.receiving.head, e.claimed.head} {
		for ; r != nil; r = r.next {
			if r.lane == User && !yield(r) {
				return
			}
		}
	}
}

// noteTaken records that r's message is the program's for good.
func (e *Engine) noteTaken(r *Request) {
	if e.anyUnfinished() && r.lane == User {
		e.taken.add(r.pattern(), r.order)
	}
}

// markOvertaken moves what e.taken knows into the requests, and empties it.
func (e *Engine) markOvertaken() {
	for r := range e.unfinished {
		r.overtaken = r.overtaken || e.taken.overtakes(r)
	}
	if len(e.taken) > keptSlots {
		e.taken = latest{} // clear would keep its memory
	}
	clear(e.taken)
}

// putBack ends those of the cancelled requests whose messages can go back.
func (e *Engine) putBack(cancelled []*Request) {
	due := map[*Request]bool{}
	for _, r := range cancelled {
		due[r] = r.state == receiving
	}
	e.markOvertaken()
	staying := latest{}
	var back []*frame
	newestFirst := func(a, b *Request) int { return cmp.Compare(b.order, a.order) }
	for _, r := range slices.SortedFunc(e.unfinished, newestFirst) {
		switch {
		case due[r] && r.Err != nil: // truncated, which consumes the message
			staying.add(r.pattern(), r.order)
			r.Stored = r.moved
			r.Complete(nil)
		case due[r] && !r.overtaken && !staying.overtakes(r):
			back = append(back, e.unmatch(r))
		default:
			staying.add(r.pattern(), r.order)
		}
	}
	unmatched := map[*Comm][]*frame{}
	for _, f := range slices.Backward(back) {
		if c := f.rest.comm; !e.rematch(f) {
			unmatched[c] = append(unmatched[c], f)
		}
	}
	for c, frames := range unmatched {
		c.lanes[User].unexpected.merge(frames)
	}
}

// unmatch ends r, and returns its message as an arrival.
func (e *Engine) unmatch(r *Request) *frame {
	s, rest := r.Status, r.rest
	if rest == nil {
		rest = &remainder{comm: r.comm, peer: r.peer, size: s.Bytes, bytes: make([]byte, r.moved)}
		r.data.Pack(rest.bytes, 0)
		e.remainders[r.id] = rest
	}
	h := transport.Header{
		Kind: kindRTS, Context: r.comm.id, Lane: uint8(User), Length: rtsSize,
		Source: int32(s.Source), Tag: int32(s.Tag), Type: s.Type.Code, Width: s.Type.Size, Stamp: s.Stamp,
	}
	o := rts{size: uint64(s.Bytes)}
	f := e.frames.get(&h, o.append(e.small[:0]))
	f.peer, f.order = r.peer, r.order
	f.rest = rest
	r.Status, r.Stored = Status{}, 0
	r.Complete(r.cancelled.cause)
	return f
}

// rematch returns false if the message is to wait among the arrivals.
func (e *Engine) rematch(f *frame) bool {
	c := f.rest.comm
	q := &c.lanes[User]
	switch r := q.posted.oldestMatch(&f.header); {
	case c.err != nil:
		e.drop(f)
	case r == nil:
		q.answerProbes(f)
		return false
	case r.claims:
		r.claim(f)
	default:
		e.consume(r, f)
	}
	return true
}

// Reclaim is a matched probe, already done, for a message that was claimed and
// then put back. It returns nil if the message is no longer there.
func (c *Comm) Reclaim(source int, order uint64) *Request {
	q := &c.lanes[User]
	f := q.unexpected.lookUp(byOrder, order)
	if f == nil {
		return nil
	}
	r := c.newRequest(User, source, int(f.header.Tag))
	r.state, r.claims = posted, true
	r.claim(q.unexpected.remove(f))
	return r
}

// Order identifies the message of a matched probe, for Reclaim.
func (r *Request) Order() uint64 { return r.order }

// resume is clearToSend for a message that has been put back.
func (e *Engine) resume(r *Request, p *peer) {
	r.beginTransfer(p, rts{})
	e.receiving.push(r)
	r.rest.receive = r.id
	r.takeRemainder()
	if p.gone {
		r.Complete(p.err)
	}
}

// takeRemainder completes r if all the bytes that it wants have come.
func (r *Request) takeRemainder() {
	if len(r.rest.bytes) >= r.want {
		r.data.Unpack(r.rest.bytes[:r.want], 0)
		r.Complete(nil)
	}
}

// collect takes Data for a request that has ended.
func (e *Engine) collect(id uint64, p *peer, h *transport.Header, payload []byte) error {
	rest := e.remainders[id]
	if rest == nil || rest.peer != p {
		return nil // abandoned, or pulled
	}
	if h.Stamp != uint64(len(rest.bytes)) || len(payload) > rest.size-len(rest.bytes) {
		return errUnaskedBytes
	}
	rest.bytes = append(slices.Grow(rest.bytes, rest.size-len(rest.bytes)), payload...)
	if len(rest.bytes) == rest.size {
		delete(e.remainders, id)
	}
	if r := e.receiveOf(rest); r != nil {
		r.takeRemainder()
	}
	return nil
}

func (e *Engine) receiveOf(rest *remainder) *Request {
	r := e.requests.find(rest.receive, rest.peer)
	if r == nil || r.state != receiving {
		return nil
	}
	return r
}

// dropRemainders forgets those that cannot be completed, or that nothing can receive.
func (e *Engine) dropRemainders() {
	maps.DeleteFunc(e.remainders, func(_ uint64, rest *remainder) bool {
		return rest.peer.gone || rest.comm.err != nil && e.receiveOf(rest) == nil
	})
}
