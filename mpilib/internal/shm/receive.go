package shm

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/cache"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// Source is what this rank knows of the frames from one peer. They come through two
// rings, and their sequence numbers give the order.
type Source struct {
	t        *Transport
	fast     ring // without data until the peer has taken one
	sequence uint16
	rank     int
	spilled  bool // the last frame needed just one line more than its slot
	peeked   *ring
}

// SourceOf returns the source of a rank's frames, or nil if it has sent none.
func (t *Transport) SourceOf(rank int) *Source {
	if rank < len(t.sources) {
		return t.sources[rank]
	}
	return nil
}

func (t *Transport) addSource(rank int) *Source {
	if rank >= len(t.sources) {
		t.sources = slices.Grow(t.sources, rank+1-len(t.sources))[:rank+1]
	}
	t.sources[rank] = &Source{t: t, rank: rank}
	return t.sources[rank]
}

// Peek looks up to tries times for the peer's next frame, and returns it in place.
// It gives up early, and returns nil, if Poll has other work. This lets a receiver
// that expects the frame skip the general path.
func (s *Source) Peek(tries int) (*transport.Header, []byte) {
	inbox := &s.t.inbox
	shared, sharedMark := inbox.slot(inbox.position), markOf(inbox.position)
	own, ownMark := shared, sharedMark
	if s.fast.data != nil {
		own, ownMark = s.fast.slot(s.fast.position), markOf(s.fast.position)
	}
	for own.mark.Load() != ownMark && shared.mark.Load() != sharedMark {
		if tries--; tries <= 0 {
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
		r, limit, own = inbox, maxPayload, inbox.peek()
	}
	if own == nil || own.sender != uint32(s.rank) || own.header.Sequence != s.sequence || own.header.Length > limit {
		return nil, nil
	}
	s.peeked = r
	return &own.header, r.payload(own, int(own.header.Length))
}

// expectReply starts to take the slot that this rank will probably write next away
// from its reader, which takes longer than all the work from here to there.
func (s *Source) expectReply() {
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

// Skip passes the frame that Peek returned, whose payload has the given length.
func (s *Source) Skip(length int) { s.skip(s.peeked, length) }

func (s *Source) skip(r *ring, length int) {
	s.sequence++
	s.spilled = frameSize(length) == 2*slotSize
	if r.skip(length) && s.t.own.roomWanted.Load() != 0 {
		s.t.wakeStarved()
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

// batch is how much Poll reads from a ring. Frames that it delivers before their
// receive is posted get copied twice.
const batch = 4 << 10

func (s *Source) readFast(limit uint64) bool {
	r := &s.fast
	start := r.position
	for f := r.peek(); f != nil && f.header.Sequence == s.sequence && r.position-start < limit; f = r.peek() {
		if s.t.lastSent != nil {
			s.expectReply()
		}
		if length := int(f.header.Length); f.header.Kind == transport.Eager && length <= inlineSize && f.sender&namesRing == 0 {
			s.t.host.Deliver(s.rank, &f.header, f.inline[:length])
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
	for f := r.peek(); f != nil && r.position-start < batch; f = r.peek() {
		rank := int(f.sender &^ namesRing)
		if rank >= t.config.Size || rank == t.config.Rank {
			t.corrupt(f, fmt.Errorf("frame from rank %d", rank))
			break
		}
		s := t.SourceOf(rank)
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

func (s *Source) deliver(r *ring, f *slot, limit uint32) bool {
	t, h := s.t, &s.t.header
	*h = f.header
	err := h.Check()
	switch {
	case err != nil:
	case h.Length > limit:
		err = fmt.Errorf("frame of %d bytes, over the limit of %d", h.Length, limit)
	case h.Sequence != s.sequence:
		err = fmt.Errorf("frame %d where %d was due", h.Sequence, s.sequence)
	case f.sender&namesRing == 0:
		t.host.Deliver(s.rank, h, r.payload(f, int(h.Length)))
	case uint32(h.Tag) >= fastRings || s.fast.data != nil || len(t.fast) == fastRings:
		err = fmt.Errorf("claim to fast ring %d", h.Tag)
	default:
		s.fast, t.fast = t.own.fastRing(int(h.Tag)), append(t.fast, s)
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
		t.host.Lost(l.rank, fmt.Errorf("shared memory is corrupt: %w", cause))
	}
}
