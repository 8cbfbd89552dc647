package engine

// An index finds the items of a long queue by a key, oldest first. A queue brings its
// indexes up to date only when a search needs them, so short queues, and long ones that
// are used in order, pay nothing. An item leaves every index when it leaves its queue.
//
// It is a hash table with at least a bucket for each item. Unlike a Go map it holds
// equal keys in order, and shrinks.
type index[T any] struct {
	buckets []*entry[T] // each starts a chain, of the oldest entry of each of its keys
	length  int
	added   uint64
	spare   *entry[T]
	steps   int // entries added, moved or passed, by which tests measure growth
}

// An entry is the place of an item in one index.
type entry[T any] struct {
	key        uint64
	prev, next *entry[T] // in the ring of those with this key
	collision  *entry[T] // if it is the oldest of its key, the next in its bucket's chain
	item       *T
	serial     uint64 // greater for a later entry of the same index
	index      *index[T]
	sibling    *entry[T] // of the same item, in another index
}

const (
	fewestBuckets = 16
	keptBuckets   = 2048 // an index of up to this size is reused without allocation
)

// bucket gives consecutive tags consecutive buckets, since in a long queue each collision and each
// jump is a cache miss. The number of buckets is prime, so other strides spread as evenly.
func (x *index[T]) bucket(key uint64) **entry[T] {
	const golden = 0x9e3779b97f4a7c15
	high := (key >> 32) * golden
	high = (high ^ high>>32) * golden // one round spreads some strides of sources badly
	return &x.buckets[(uint32(high>>33)+uint32(key))%uint32(len(x.buckets))]
}

// primeFrom returns the least prime that is at least n, which is above 2.
func primeFrom(n int) int {
	n |= 1
	for divisor := 3; divisor*divisor <= n; divisor += 2 {
		if n%divisor == 0 {
			n, divisor = n+2, 1
		}
	}
	return n
}

// longerThan is false for a nil index.
func (x *index[T]) longerThan(n int) bool { return x != nil && x.length > n }

// holds reports whether one of an item's entries is in x.
func (x *index[T]) holds(entries *entry[T]) bool {
	for entries != nil && entries.index != x {
		entries = entries.sibling
	}
	return entries != nil
}

// reserve makes room for n more items.
func (x *index[T]) reserve(n int) {
	if x.length+n > len(x.buckets) {
		x.resize(max(x.length+n, 2*len(x.buckets)))
	}
}

// add makes item the newest of its key, and adds to the item's entries.
func (x *index[T]) add(key uint64, item *T, entries **entry[T]) {
	x.reserve(1)
	n := x.spare
	if n == nil {
		n = new(entry[T])
	} else {
		x.spare = n.next
	}
	x.added++
	x.length++
	n.key, n.serial = key, x.added
	n.item, n.index = item, x
	n.sibling, *entries = *entries, n
	x.link(n)
}

// find returns the link that holds the oldest entry of a key, or else the nil one that ends its chain.
func (x *index[T]) find(key uint64) **entry[T] {
	x.steps++
	link := x.bucket(key)
	for *link != nil && (*link).key != key {
		x.steps++
		link = &(*link).collision
	}
	return link
}

func (x *index[T]) link(n *entry[T]) {
	link := x.find(n.key)
	oldest := *link
	if oldest == nil {
		n.prev, n.next = n, n
		*link = n
		return
	}
	n.prev, n.next = oldest.prev, oldest
	oldest.prev.next = n
	oldest.prev = n
}

// unindex takes an item out of every index.
func unindex[T any](entries **entry[T]) {
	for *entries != nil {
		n := *entries
		*entries = n.sibling
		n.index.remove(n)
	}
}

func (x *index[T]) remove(n *entry[T]) {
	switch link := x.find(n.key); {
	case n.next == n:
		*link = n.collision
	case *link == n:
		n.next.collision = n.collision
		*link = n.next
	}
	n.prev.next = n.next
	n.next.prev = n.prev
	*n = entry[T]{next: x.spare}
	x.spare = n
	x.length--
	if len(x.buckets) > keptBuckets && x.length < len(x.buckets)/16 {
		x.spare = nil
		x.resize(2 * x.length)
	}
}

func (x *index[T]) resize(items int) {
	old := x.buckets
	x.buckets = make([]*entry[T], primeFrom(max(items, fewestBuckets)))
	for _, n := range old {
		for n != nil {
			x.steps++
			next, bucket := n.collision, x.bucket(n.key)
			n.collision, *bucket = *bucket, n
			n = next
		}
	}
}

// oldest returns the first entry of a key, or nil.
func (x *index[T]) oldest(key uint64) *entry[T] {
	if x.length == 0 {
		return nil
	}
	return *x.find(key)
}

// all returns the items of a key, oldest first.
func (x *index[T]) all(key uint64) (items []*T) {
	first := x.oldest(key)
	for n := first; n != nil; n = n.after(first) {
		x.steps++
		items = append(items, n.item)
	}
	return items
}

// after returns the next entry of the ring that starts at first, or nil at its end.
func (n *entry[T]) after(first *entry[T]) *entry[T] {
	if n.next == first {
		return nil
	}
	return n.next
}

// envelopeKey is the key of a source and a tag, either of which may be a wildcard.
func envelopeKey(source, tag int) uint64 { return uint64(uint32(source))<<32 | uint64(uint32(tag)) }
