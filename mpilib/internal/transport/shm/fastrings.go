package shm

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// A fast ring changes hands by notices, which are frames in an inbox that have their
// place in the sender's sequence. A reader never takes a ring from a writer that
// lives, however long that is stopped: it asks, and the writer gives the ring back.
// So when the reader comes to that notice, it has read every frame in the ring.
const (
	claimsRing  transport.Kind = iota // the sender has taken the ring that Tag names
	wantsRing                         // it has found none free
	recallsRing                       // it would like back the ring that it gave
	returnsRing                       // it has written its last frame to its ring
)

const (
	// A peer takes a free ring after this many short frames.
	fastRingAfter = 16
	// While none is free, it says so once in this many.
	wantEvery = 64
	// A ring is recalled once it has been idle for this many such notices. That doubles
	// with each recall, so that peers that are busy by turns soon leave each other's alone.
	idleWants = 64
	// A peer that has given its ring back starts with at most this many doublings.
	keptDoublings = 6
)

// ringUse is what a reader knows of a peer's need for a ring. Its clock is Transport.wants.
type ringUse struct {
	index     int    // of the ring that it has
	seen      uint64 // that ring's position, as of busyAt
	busyAt    uint64
	wantedAt  uint64 // 0 if it has never wanted one
	doublings int
}

// askForRing is called with the inbox's lock held, after a short frame has been put there.
func (l *link) askForRing(rank uint32) {
	l.short++
	if l.short < fastRingAfter {
		return
	}
	free := bits.TrailingZeros32(^l.box.ringsTaken.Load())
	if free >= fastRings && l.short < fastRingAfter+wantEvery {
		return
	}
	l.short = fastRingAfter
	if !l.inbox.hasRoom(0) {
		return
	}
	notice := transport.Header{Kind: wantsRing}
	if free < fastRings {
		l.box.ringsTaken.Or(1 << free)
		l.fast = l.box.fastRing(free)
		notice = transport.Header{Kind: claimsRing, Tag: int32(free)}
	}
	l.sequence++
	l.inbox.put(rank|isNotice, l.sequence, &notice, nil)
}

// heed acts on a notice from s.
func (s *source) heed(h *transport.Header) error {
	t := s.t
	hasRing := s.fast.data != nil
	switch {
	case h.Kind == claimsRing && !hasRing && uint32(h.Tag) < fastRings && t.ringsRead()&(1<<h.Tag) == 0:
		s.fast, t.fast = t.own.fastRing(int(h.Tag)), append(t.fast, s)
		s.index, s.seen, s.busyAt = int(h.Tag), s.fast.position, t.wants
	case h.Kind == wantsRing:
		t.recallIdleRing(s)
	case h.Kind == recallsRing:
		if l := t.linkTo(s.rank); l != nil && l.fast.data != nil {
			t.notify(l, returnsRing)
		}
	case h.Kind == returnsRing && hasRing:
		s.doublings = min(s.doublings, keptDoublings)
		s.freeRing()
	default:
		return fmt.Errorf("notice %d about fast ring %d", h.Kind, h.Tag)
	}
	return nil
}

// ringsRead returns the rings that this rank polls, a bit for each.
func (t *Transport) ringsRead() (rings uint32) {
	for _, s := range t.fast {
		rings |= 1 << s.index
	}
	return rings
}

// recallIdleRing asks for one ring back, if any has long been idle, and was so
// for all of the frames that wanting has sent since its last notice.
func (t *Transport) recallIdleRing(wanting *source) {
	t.wants++
	var idlest *source
	for _, s := range t.fast {
		if s.seen != s.fast.position {
			s.seen, s.busyAt = s.fast.position, t.wants
		}
		idle := s.busyAt < wanting.wantedAt && (t.wants-s.busyAt)>>s.doublings >= idleWants
		if idle && (idlest == nil || s.busyAt < idlest.busyAt) {
			idlest = s
		}
	}
	wanting.wantedAt = t.wants
	if idlest == nil {
		return
	}
	if l := t.linkTo(idlest.rank); l != nil {
		t.notify(l, recallsRing)
	}
	// Either notice may fail to go. The doubling also keeps repeats from filling a stopped peer's inbox.
	idlest.busyAt = t.wants
	idlest.doublings++
}

// freeRing follows the last frame that s will write to its ring.
func (s *source) freeRing() {
	t := s.t
	s.fast.consumed.Store(s.fast.position) // where the next writer starts, so it comes first
	t.own.ringsTaken.And(^uint32(1 << s.index))
	s.fast = ring{}
	t.fast = slices.DeleteFunc(t.fast, func(other *source) bool { return other == s })
}

// notify sends a notice from inside Poll, or does nothing if that would mean waiting.
// If the link is lent, it takes the lease meanwhile, as one more of its holders.
func (t *Transport) notify(l *link, kind transport.Kind) {
	lease := l.lease
	if lease == nil {
		t.putNotice(l, kind)
		return
	}
	if !lease.State.CompareAndSwap(transport.LeaseOpen, transport.LeaseWriting) {
		return
	}
	l.sequence = lease.Header.Sequence
	t.putNotice(l, kind)
	lease.Header.Sequence = l.sequence
	if l.fast.data == nil {
		lease.Fast = transport.LeasedRing{}
	}
	lease.State.Store(transport.LeaseOpen)
}

func (t *Transport) putNotice(l *link, kind transport.Kind) {
	rank := uint32(t.config.Self.Rank)
	if l.dead || !l.lockInbox(rank) {
		return
	}
	l.inbox.position = l.box.inboxPosition.Load()
	if l.inbox.hasRoom(0) {
		l.inbox.put(rank|isNotice, l.sequence, &transport.Header{Kind: kind}, nil)
		l.box.inboxPosition.Store(l.inbox.position)
		l.sequence++
		if kind == returnsRing {
			l.fast, l.short = ring{}, 0
		}
	}
	l.box.inboxWriter.Store(0)
	t.Wake(l.rank)
}
