package engine

import "github.com/gompi-hpc/gompi/mpilib/internal/transport"

// requestList is a queue of requests. A request is in at most one.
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
	r.list = nil
	r.prev, r.next = nil, nil
}

// leaveQueue is for a request that goes on in another state, perhaps with another peer.
func (r *Request) leaveQueue() {
	if r.list != nil {
		r.list.remove(r)
	}
	if r.entries != nil {
		unindex(&r.entries)
	}
	r.comm.e.requests.noteChange(r)
}

// enter adds r to an index until it completes or leaves its queue.
func (r *Request) enter(x *index[Request], key uint64) {
	r.tracked = true
	x.add(key, r, &r.entries)
}

// indexedList is a requestList that can be searched however long it is.
type indexedList struct {
	requestList
	index *index[Request] // nil until it is needed

	anySource bool // the index may hold a request with that wildcard
}

// shortReceives is how many a search passes before it turns to the index.
const shortReceives = 32

// indexed returns the index, to which it has added the requests that came since it was last used.
func (l *indexedList) indexed(keyOf func(*Request) uint64) *index[Request] {
	if l.index == nil {
		l.index = new(index[Request])
	}
	var first *Request
	missing := 0
	for r := l.tail; r != nil && !l.index.holds(r.entries); r = r.prev {
		first = r
		missing++
	}
	l.index.reserve(missing)
	for r := first; r != nil; r = r.next {
		r.enter(l.index, keyOf(r))
	}
	return l.index
}

// oldestMatch returns the first receive or probe that matches a message, or nil.
func (l *indexedList) oldestMatch(h *transport.Header) *Request {
	source, tag := int(h.Source), int(h.Tag)
	left := shortReceives
	if l.index.longerThan(shortReceives) {
		left = 1
	}
	for r := l.head; r != nil; r = r.next {
		if (r.tag == tag || r.tag == AnyTag) && (r.rank == source || r.rank == AnySource) {
			return r
		}
		left--
		if left == 0 {
			return l.lookUp(source, tag)
		}
	}
	return nil
}

// lookUp returns the oldest among the four kinds of request that a message can match.
func (l *indexedList) lookUp(source, tag int) *Request {
	l.anySource = l.anySource && l.index.longerThan(0)
	x := l.indexed(func(r *Request) uint64 {
		l.anySource = l.anySource || r.rank == AnySource
		return envelopeKey(r.rank, r.tag)
	})
	keys := []uint64{
		envelopeKey(source, tag), envelopeKey(source, AnyTag),
		envelopeKey(AnySource, tag), envelopeKey(AnySource, AnyTag),
	}
	if !l.anySource {
		keys = keys[:2]
	}
	var oldest *entry[Request]
	for _, key := range keys {
		n := x.oldest(key)
		if n != nil && (oldest == nil || n.serial < oldest.serial) {
			oldest = n
		}
	}
	if oldest == nil {
		return nil
	}
	return oldest.item
}
