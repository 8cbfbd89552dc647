package shm

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/cache"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// source is what this rank knows of the frames from one peer. They come through two
// rings, and their sequence numbers give the order.
type source struct {
	t        *Transport
	fast     ring // without data while the peer has none
	sequence uint16
	rank     int
	spilled  bool // the last frame needed just one line more than its slot
	peeked   *ring
	ringUse
}

// sourceOf returns the source of a rank's frames, or nil if it has sent none.
func (t *Transport) sourceOf(rank int) *source { return t.sources.Get(rank) }

func (t *Transport) addSource(rank int) *source {
	s := &source{t: t, rank: rank}
	t.sources.Set(rank, s)
	return s
}

// Peek implements transport.Direct.
func (t *Transport) Peek(peer, tries int) (*transport.Header, []byte) {
	s := t.sourceOf(peer)
	if s == nil {
		return nil, nil
	}
	inbox := &t.inbox
	shared, sharedMark := inbox.slot(inbox.position), markOf(inbox.position)
	own, ownMark := shared, sharedMark
	if s.fast.data != nil {
		own, ownMark = s.fast.slot(s.fast.position), markOf(s.fast.position)
	}
	for own.mark.Load() != ownMark && shared.mark.Load() != sharedMark {
		tries--
		if tries <= 0 {
			return nil, nil
		}
		cache.Pause()
		if s.spilled {
			cache.WillRead(unsafe.Add(unsafe.Pointer(own), slotSize)) // so that both lines travel together
		}
	}
	s.expectReply()
	r, limit := &s.fast, uint32(maxFastPayload)
	if own == shared || own.mark.Load() != ownMark || own.header.Sequence != s.sequence {
		r, limit = inbox, maxPayload
		own = inbox.peek()
	}
	if own == nil || own.sender != uint32(s.rank) || own.header.Sequence != s.sequence || own.header.Length > limit {
		return nil, nil
	}
	s.peeked = r
	return &own.header, r.payload(own, int(own.header.Length))
}

// expectReply starts to take the slot that this rank will probably write next away
// from its reader, which takes longer than all the work from here to there.
func (s *source) expectReply() {
	t := s.t
	if l := t.lastSent; l != nil && l.fast.data != nil {
		next := unsafe.Pointer(l.fast.slot(l.fast.position))
		cache.WillWrite(next)
		if s.spilled {
			cache.WillWrite(unsafe.Add(next, slotSize))
		}
	}
	t.lastSent = nil
}

// Skip implements transport.Direct.
func (t *Transport) Skip(peer, length int) {
	s := t.sources.Get(peer)
	s.skip(s.peeked, length)
}

func (s *source) skip(r *ring, length int) {
	s.sequence++
	s.spilled = frameSize(length) == 2*slotSize
	if r.skip(length) && s.t.own.roomWanted.Load() != 0 {
		s.t.wakeWriters()
	}
}

// Poll implements transport.Transport.
func (t *Transport) Poll() bool {
	moved := false
	for _, s := range t.fast {
		if s.fast.peek() != nil && s.readFast(batch) {
			moved = true
		}
	}
	if t.inbox.peek() != nil && t.readInbox() {
		moved = true
	}
	if len(t.dying) > 0 {
		t.reportDead()
	}
	return moved
}

// batch is how much Poll reads from a ring. Frames that it delivers before their receive
// is posted get copied twice, so it goes on to expectedBatch only while receives are waiting.
const (
	batch         = 4 << 10
	expectedBatch = 64 << 10
)

func (t *Transport) readsOn(read uint64) bool {
	return read < batch || read < expectedBatch && t.engine.ExpectsMessage()
}

func (s *source) readFast(limit uint64) bool {
	r := &s.fast
	start := r.position
	for f := r.peek(); f != nil && f.header.Sequence == s.sequence && r.position-start < limit; f = r.peek() {
		if s.t.lastSent != nil {
			s.expectReply()
		}
		length := int(f.header.Length)
		if uint(length) <= inlineSize && f.sender&isNotice == 0 {
			s.t.engine.Deliver(s.rank, &f.header, f.inline[:length])
			s.skip(r, length)
		} else if !s.deliver(r, f, maxFastPayload) {
			break
		}
	}
	return r.position != start
}

func (t *Transport) readInbox() bool {
	r := &t.inbox
	start := r.position
	for f := r.peek(); f != nil && t.readsOn(r.position-start); f = r.peek() {
		rank := int(f.sender &^ isNotice)
		if rank >= t.config.Size || rank == t.config.Self.Rank {
			t.corrupt(f, fmt.Errorf("frame from rank %d", rank))
			break
		}
		s := t.sourceOf(rank)
		if s == nil {
			s = t.addSource(rank)
		}
		if f.header.Sequence != s.sequence && s.fast.data != nil {
			s.readFast(fastRingSize) // what was sent before it is complete, so it is all there
		}
		if !s.deliver(r, f, maxPayload) {
			break
		}
	}
	return r.position != start
}

func (s *source) deliver(r *ring, f *slot, limit uint32) bool {
	t, h := s.t, &s.t.header
	*h = f.header
	var err error
	switch {
	case h.Length > limit:
		err = fmt.Errorf("frame of %d bytes, over the limit of %d", h.Length, limit)
	case h.Sequence != s.sequence:
		err = fmt.Errorf("frame %d where %d was due", h.Sequence, s.sequence)
	case f.sender&isNotice == 0:
		t.engine.Deliver(s.rank, h, r.payload(f, int(h.Length)))
	case r != &t.inbox:
		err = errors.New("notice in a fast ring")
	default:
		err = s.heed(h)
	}
	if err != nil {
		t.corrupt(f, err)
		return false
	}
	s.skip(r, int(h.Length))
	return true
}

// corrupt gives up on a ring. Something has scribbled on the mailbox, so no frame
// of any peer's can be trusted.
func (t *Transport) corrupt(f *slot, cause error) {
	f.mark.Store(0)
	for _, l := range t.linked {
		t.engine.Lost(l.rank, fmt.Errorf("shared memory is corrupt: %w", cause))
	}
}
