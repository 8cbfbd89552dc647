package engine

import (
	"math/rand/v2"
	"sync/atomic"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// Status describes a message as it was sent, even if it did not fit.
type Status struct {
	Source, Tag int
	Bytes       int
	Type        datatype.Type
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

	posted      // a receive or matched probe with no message yet
	probing     // a probe with no message yet
	receiving   // a receive that has matched an RTS
	queued      // a send whose first frame waits for the link
	awaitingCTS // a send that waits to be matched
	streaming   // a send that has had its CTS
	reading     // a receive whose buffer a device is filling
	releasing   // abandoned, but a device may yet use its buffer
	owned       // completed by its owner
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
	exposed   bool   // the program holds it, and may never wait for it
	holdsComm bool   // a Free of its communicator waits for it
	copying   bool   // it is in Engine.copies, and needs nothing from its peer
	changed   bool   // it is in requestPool.changed
	tracked   bool   // its completion has more to do: see untrack
	id        uint64 // index in the pool, then generation
	comm      *Comm
	rank, tag int // as the caller gave them
	data      datatype.Buffer
	peer      *peer
	frame     *frame // the queued frame of a send, or the message of a matched probe

	moved, want int // bytes of a rendezvous
	pulled      int // the bytes before this are in the buffer, though their Data may be yet to come
	remote      rts // for a send, only its request field is set
	guard       atomic.Uint64

	order     uint64     // of its message among the engine's arrivals
	overtaken bool       // the program has a later message that it should have got after this one
	rest      *remainder // of a message that had been put back
	cancelled cancellation
	trimmedAt uint32 // its generation when trim last found it free

	list       *requestList
	prev, next *Request
	completer  Completer
	owner      Canceler

	entries  *entry[Request]
	waiters  *waiter // parked until it is done
	waitList *WaitList
	position int32 // in waitList

	rdmaRequest
}

// requestRef names a request that may be released meanwhile.
type requestRef struct {
	r  *Request
	id uint64
}

func (r *Request) ref() requestRef { return requestRef{r, r.id} }

func (ref requestRef) ended() bool { return ref.r.id != ref.id || ref.r.Done() }

// requestPool finds requests by their ids.
type requestPool struct {
	all    []*Request // nil where trim has dropped one
	filled int        // all has no nil before this index
	size   int        // those in all
	idle   *Request

	changed        []*Request // since they were last indexed: see request_index.go
	byPeer, byComm index[Request]
	steps          int // requests passed, by which tests measure growth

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
		r = pool.grow()
	} else {
		pool.idle, r.next = r.next, nil
	}
	r.comm, r.lane = c, lane
	r.rank, r.tag = c.Member(lane, rank), tag
	pool.noteChange(r)
	return r
}

// grow adds a request. Its generation is random, so that a late frame or a peer's read
// of a guard cannot take it, or whatever reuses the memory, for one that trim has dropped.
func (p *requestPool) grow() *Request {
	for p.filled < len(p.all) && p.all[p.filled] != nil {
		p.filled++
	}
	if p.filled == len(p.all) {
		p.all = append(p.all, nil)
	}
	r := &Request{id: uint64(p.filled)<<32 | uint64(rand.Uint32()|1)}
	p.all[p.filled] = r
	p.size++
	return r
}

// find returns the request that a peer's frame names, if it is still in that state.
func (p *requestPool) find(id uint64, from *peer) *Request {
	if id>>32 >= uint64(len(p.all)) {
		return nil
	}
	if r := p.all[id>>32]; r != nil && r.id == id && r.peer == from {
		return r
	}
	return nil
}

// pending yields the sends, receives and probes that are not done.
func (p *requestPool) pending(yield func(*Request) bool) {
	for _, r := range p.all {
		p.steps++
		if r != nil && !r.Done() && !yield(r) {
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
	r.comm, r.lane = c, User
	r.rank, r.tag = NoRank, AnyTag
	r.Op, r.owner = op, owner
	r.state = owned
	pool.owned.push(r)
	return r
}

// NewServiceRequest is NewRequest for what is no message of the program's, and so has no tag in a stall report.
func (c *Comm) NewServiceRequest(op string, owner Canceler) *Request {
	r := c.NewRequest(op, owner)
	r.lane = Service
	return r
}

// Describe sets the peer and tag that messages and stall reports give for r.
func (r *Request) Describe(rank, tag int) { r.rank, r.tag = r.comm.Member(r.lane, rank), tag }

// Target returns the peer's rank and the tag, as they were posted.
func (r *Request) Target() (rank, tag int) { return r.comm.Shown(r.lane, r.rank), r.tag }

// Received returns the bytes that a receive stored and the type of its buffer,
// or the bytes that a probe found and their type.
func (r *Request) Received() (int, datatype.Type) {
	if r.data.Type.Size == 0 && r.Stored == 0 {
		return r.Status.Bytes, r.Status.Type
	}
	return r.Stored, r.data.Type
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
	if r.state == receiving {
		e.endTransfer(r, err)
	} else if r.list != nil {
		r.list.remove(r)
	}
	if r.sending && r.state != queued {
		r.guard.Store(0)
	}
	r.state = done
	if err != nil && r.Err == nil { // a truncation outlasts whatever then ends the transfer
		r.Err = err
	}
	if r.tracked {
		r.untrack()
	}
	if r.Err != nil {
		r.reportError()
	}
	e.progress++
	e.waiting.completions++
	if r.completer != nil {
		e.completed = append(e.completed, r)
	}
	if r.completer != nil || len(e.waiting.parked) > 0 {
		e.unsettled = true
		if r.waiters != nil {
			e.waiting.noteDone(r)
		}
	}
}

// untrack is the part of Complete that few requests need.
func (r *Request) untrack() {
	unindex(&r.entries)
	r.copying = false
	if r.waitList != nil {
		r.waitList.Add(int(r.position))
		r.waitList = nil
	}
	if r.holdsComm {
		r.releaseComm()
	}
	r.tracked = r.holdsComm
}

// Expose has Config.RequestFailed told of r's error, even if r has one already.
func (r *Request) Expose() {
	r.exposed = true
	if r.Err != nil {
		r.reportError()
	}
}

func (r *Request) reportError() {
	if failed := r.comm.e.config.RequestFailed; r.exposed && failed != nil {
		failed(r)
	}
}

// Release returns a request that is done to the pool. For a send that ends its
// burst, since the program now counts on the message having left.
func (r *Request) Release() {
	e := r.comm.e
	if e.holding && r.sending && !e.polling {
		e.poll()
	}
	pool := &e.requests
	r.renew()
	r.state = free
	r.sending, r.claims = false, false
	r.exposed, r.overtaken = false, false
	r.Status, r.Stored = Status{}, 0
	r.order = 0
	r.Op = ""
	r.data = datatype.Buffer{}
	r.peer = nil
	r.Err, r.cancelled.cause = nil, nil
	r.completer, r.owner = nil, nil
	r.rest = nil
	if r.id >= ownedIndex {
		r.next, pool.idleOwned = pool.idleOwned, r
	} else {
		r.next, pool.idle = pool.idle, r
	}
}

func (r *Request) renew() { r.id = r.id&^generationMask | max((r.id+1)&generationMask, 1) }
