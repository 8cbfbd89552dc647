package engine

// arrivals holds the messages that no receive has matched, oldest first. They are
// also chained by source, so that a receive from one rank need not pass the
// backlog of all the others.
type arrivals struct {
	head, tail *frame
	bySource   *[sourceBuckets]frameQueue
}

const sourceBuckets = 64

func (a *arrivals) bucket(source int) *frameQueue { return &a.bySource[uint(source)%sourceBuckets] }

func (a *arrivals) push(f *frame) {
	if a.bySource == nil {
		a.bySource = new([sourceBuckets]frameQueue)
	}
	a.bucket(int(f.header.Source)).push(f)
	if f.older = a.tail; a.tail == nil {
		a.head = f
	} else {
		a.tail.newer = f
	}
	a.tail = f
}

// find returns the oldest message that matches, or nil.
func (a *arrivals) find(rank, tag int) *frame {
	f := a.head
	if f == nil || rank == AnySource {
		for f != nil && !matches(rank, tag, &f.header) {
			f = f.newer
		}
		return f
	}
	for f = a.bucket(rank).head; f != nil && !matches(rank, tag, &f.header); {
		f = f.next
	}
	return f
}

func (a *arrivals) remove(f *frame) *frame {
	bucket := a.bucket(int(f.header.Source))
	var prev *frame
	for other := bucket.head; other != f; other = other.next {
		prev = other
	}
	bucket.removeAfter(prev)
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
