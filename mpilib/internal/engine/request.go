package engine

import (
	"errors"
	"sync/atomic"
)

// Status describes a message as it was sent, even if it did not fit.
type Status struct {
	Source, Tag int
	Bytes       int
	Type        Type
	Stamp       uint64
}

// Completer hears that a request is done.
type Completer interface{ Completed(r *Request) }

// Canceler owns a request made by NewRequest. Cancel brings it to a prompt end.
type Canceler interface{ Cancel(cause error) }

type state uint8

const (
	free state = iota
	done
	claimed // done as a matched probe, and holding its message

	posted    // a receive or matched probe with no message yet
	probing   // a probe with no message yet
	receiving // a receive that has accepted an offer
	queued    // a send whose first frame waits for the link
	offered   // a send that waits to be matched
	streaming // a send that has been accepted
	owned     // completed by its owner
)

// Request is an operation in flight. Whoever posted it Releases it once it is done.
type Request struct {
	Status Status // of a receive or a probe
	Err    error
	Stored int    // bytes that a receive put in its buffer
	Op     string // the call that made it, for messages

	state     state
	lane      Lane
	sending   bool
	claims    bool   // a matched probe
	id        uint64 // index in the pool, then generation
	comm      *Comm
	rank, tag int // as the caller gave them
	data      Data
	peer      *peer
	frame     *frame // the queued frame of a send, or the message of a matched probe

	moved, want int   // bytes of a rendezvous
	remote      offer // for a send, only its request field is set
	guard       atomic.Uint64

	list       *requestList
	prev, next *Request
	completer  Completer
	owner      Canceler
}

// requestPool never lets go of a request, so that a stale id or a peer's read of
// a guard always finds memory of the right type.
type requestPool struct {
	all  []*Request
	idle *Request

	// No peer knows of a request with an owner, so the collector may take it.
	owned     requestList
	idleOwned *Request
}

const (
	generationMask = 1<<32 - 1
	ownedIndex     = generationMask << 32
)

func (c *Comm) newRequest(lane Lane, rank, tag int) *Request {
	pool := &c.e.requests
	r := pool.idle
	if r == nil {
		r = &Request{id: uint64(len(pool.all))<<32 | 1}
		pool.all = append(pool.all, r)
	} else {
		pool.idle, r.next = r.next, nil
	}
	r.comm, r.lane, r.rank, r.tag = c, lane, rank, tag
	return r
}

// find returns the request that a peer's frame names, if it is still in that state.
func (p *requestPool) find(id uint64, from *peer) *Request {
	if id>>32 >= uint64(len(p.all)) {
		return nil
	}
	if r := p.all[id>>32]; r.id == id && r.peer == from {
		return r
	}
	return nil
}

// pending yields the sends, receives and probes that are not done.
func (p *requestPool) pending(yield func(*Request) bool) {
	for _, r := range p.all {
		if !r.Done() && !yield(r) {
			return
		}
	}
}

// NewRequest returns a request that the caller finishes with Complete. If owner
// is nil, cancelling it simply completes it. Once done it need not be released.
func (c *Comm) NewRequest(op string, owner Canceler) *Request {
	pool := &c.e.requests
	r := pool.idleOwned
	if r == nil {
		r = &Request{id: ownedIndex | 1}
	} else {
		pool.idleOwned, r.next = r.next, nil
	}
	r.comm, r.lane, r.rank, r.tag = c, User, NoRank, AnyTag
	r.Op, r.owner, r.state = op, owner, owned
	pool.owned.push(r)
	return r
}

// Describe sets the peer and tag that messages and stall reports give for r.
func (r *Request) Describe(rank, tag int) { r.rank, r.tag = rank, tag }

// Target returns the peer's rank and the tag, as they were posted.
func (r *Request) Target() (rank, tag int) { return r.rank, r.tag }

// Count returns the number of elements that a receive stored, or that a probe found.
func (r *Request) Count() int {
	if r.data.Type.Size == 0 && r.Stored == 0 {
		return r.Status.Type.Count(r.Status.Bytes)
	}
	return r.data.Type.Count(r.Stored)
}

// Comm returns the communicator of r.
func (r *Request) Comm() *Comm { return r.comm }

// Generation changes each time that r is released.
func (r *Request) Generation() uint32 { return uint32(r.id) }

// Done reports whether r has completed, and the engine has finished with its buffer.
func (r *Request) Done() bool { return r.state < posted }

// OnDone has c called once r is done, even if it already is.
func (r *Request) OnDone(c Completer) {
	r.completer = c
	if r.Done() {
		e := r.comm.e
		e.completed, e.unsettled = append(e.completed, r), true
	}
}

// Complete ends r with err. It does nothing if r is already done.
func (r *Request) Complete(err error) {
	if r.Done() {
		return
	}
	e := r.comm.e
	if r.list != nil {
		r.list.remove(r)
	}
	if r.sending && r.state != queued {
		r.guard.Store(0)
	}
	r.state = done
	if err != nil {
		r.Err = err
	}
	e.progress++
	e.waiting.completions++
	if r.completer != nil {
		e.completed = append(e.completed, r)
	}
	if r.completer != nil || len(e.waiting.parked) > 0 {
		e.unsettled = true
	}
}

// Release returns a request that is done to the pool.
func (r *Request) Release() {
	pool := &r.comm.e.requests
	r.renew()
	r.Status, r.Err, r.Stored, r.Op = Status{}, nil, 0, ""
	r.state, r.sending, r.claims = free, false, false
	r.data, r.peer, r.completer, r.owner = Data{}, nil, nil, nil
	if r.id >= ownedIndex {
		r.next, pool.idleOwned = pool.idleOwned, r
	} else {
		r.next, pool.idle = pool.idle, r
	}
}

func (r *Request) renew() { r.id = r.id&^generationMask | max((r.id+1)&generationMask, 1) }

// Cancel ends r with cause, unless it completes first. If the peer already
// knows of the transfer, that revokes the communicator.
func (r *Request) Cancel(cause error) {
	e := r.comm.e
	if r.halfDone() {
		e.poll()
		e.pullStalled()
	}
	if !r.halfDone() {
		r.Abandon(cause)
		return
	}
	c := r.comm
	r.Abandon(Errorf(ErrRevoked, "%w in mid-transfer, which revokes the communicator", cause))
	c.Revoke(errors.New("it cancelled a transfer that had begun: " + cause.Error()))
}

func (r *Request) halfDone() bool {
	return r.state == receiving || r.state == offered || r.state == streaming ||
		r.state == queued && r.frame.begun && r.frame.offers()
}

// Abandon ends r with err and tells nobody: the caller sees to it that the peer
// does not wait for the rest. A request with an owner may take a moment longer.
func (r *Request) Abandon(err error) {
	switch {
	case r.Done():
	case r.owner != nil:
		r.owner.Cancel(err)
	case r.state == queued && r.frame.begun && !r.frame.offers():
		r.detach()
		r.Complete(nil) // the rest of the message goes from a copy
	default:
		r.detach()
		r.guard.Store(0)
		r.Complete(err)
	}
}

type requestList struct{ head, tail *Request }

func (l *requestList) push(r *Request) {
	r.list, r.prev = l, l.tail
	if l.tail == nil {
		l.head = r
	} else {
		l.tail.next = r
	}
	l.tail = r
}

func (l *requestList) remove(r *Request) {
	if r.prev == nil {
		l.head = r.next
	} else {
		r.prev.next = r.next
	}
	if r.next == nil {
		l.tail = r.prev
	} else {
		r.next.prev = r.prev
	}
	r.list, r.prev, r.next = nil, nil, nil
}
