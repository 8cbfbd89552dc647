package engine

// arrivals holds the messages that no receive has matched, oldest first.
type arrivals struct {
	head, tail *frame
	indexes    *[searches]index[frame] // nil until one is needed
}

// A search is one way to look for an arrival. Each has an index of its own.
type search uint8

const (
	byEnvelope search = iota
	bySource
	byTag
	byOrder
	bySend // the request that an RTS names
	searches
)

// shortArrivals is how many a search passes before it turns to an index.
const shortArrivals = 8

func (s search) keyOf(f *frame) uint64 {
	switch {
	case s == byEnvelope:
		return envelopeKey(int(f.header.Source), int(f.header.Tag))
	case s == bySource:
		return envelopeKey(int(f.header.Source), AnyTag)
	case s == byTag:
		return envelopeKey(AnySource, int(f.header.Tag))
	case s == bySend && f.isRTS() && f.rest == nil:
		return decodeRTS(f.payload).request
	}
	return f.order
}

func (a *arrivals) push(f *frame) {
	f.older = a.tail
	if a.tail == nil {
		a.head = f
	} else {
		a.tail.newer = f
	}
	a.tail = f
}

// merge is push for messages that may be older than others. They are given oldest first.
func (a *arrivals) merge(frames []*frame) {
	f := a.head
	a.head, a.tail = nil, nil
	for f != nil {
		for len(frames) > 0 && frames[0].order < f.order {
			a.push(frames[0])
			frames = frames[1:]
		}
		newer := f.newer
		f.newer = nil
		unindex(&f.entries) // an index grows only at its end
		a.push(f)
		f = newer
	}
	for _, f := range frames {
		a.push(f)
	}
}

// find returns the oldest message that matches, or nil.
func (a *arrivals) find(rank, tag int) *frame {
	f := a.head
	if f == nil || matches(rank, tag, &f.header) {
		return f
	}
	s := byEnvelope
	if rank == AnySource {
		s = byTag
	} else if tag == AnyTag {
		s = bySource
	}
	if a.indexes == nil || !a.indexes[s].longerThan(shortArrivals) {
		for range shortArrivals {
			f = f.newer
			if f == nil || matches(rank, tag, &f.header) {
				return f
			}
		}
	}
	return a.lookUp(s, envelopeKey(rank, tag))
}

// lookUp returns the oldest message with a key, or nil.
func (a *arrivals) lookUp(s search, key uint64) *frame {
	if n := a.indexed(s).oldest(key); n != nil {
		return n.item
	}
	return nil
}

// indexed returns an index, to which it has added the messages that came since it was last used.
func (a *arrivals) indexed(s search) *index[frame] {
	if a.indexes == nil {
		a.indexes = new([searches]index[frame])
	}
	x := &a.indexes[s]
	var first *frame
	missing := 0
	for f := a.tail; f != nil && !x.holds(f.entries); f = f.older {
		first = f
		missing++
	}
	x.reserve(missing)
	for f := first; f != nil; f = f.newer {
		x.add(s.keyOf(f), f, &f.entries)
	}
	return x
}

func (a *arrivals) remove(f *frame) *frame {
	if f.entries != nil {
		unindex(&f.entries)
	}
	if f.older == nil {
		a.head = f.newer
	} else {
		f.older.newer = f.newer
	}
	if f.newer == nil {
		a.tail = f.older
	} else {
		f.newer.older = f.older
	}
	f.older, f.newer = nil, nil
	return f
}
