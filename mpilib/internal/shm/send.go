package shm

import (
	"github.com/gompi-hpc/gompi/mpilib/internal/cache"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// link is this rank's way into one peer's mailbox.
type link struct {
	fast     ring // without data until the peer has given one
	inbox    ring
	box      mailbox
	sequence uint16 // of the next frame, whichever ring it takes
	short    int    // frames that a fast ring would have taken

	aloneSince uint64 // the inbox's position after another writer's last frame
	paged      uint64 // how much of the inbox needs no pageAhead
	handover   cache.Handover

	refused bool
	needed  int // the length of the refused payload

	rank     int
	doorbell int
	pid      int // 0 if its memory cannot be read
	dead     bool
}

// A peer gets a fast ring, while there are any, after this many short frames.
const fastRingAfter = 16

// Send implements transport.Transport. It never takes part of a frame.
func (t *Transport) Send(peer int, h *transport.Header, payload []byte, _ bool) transport.Result {
	l := t.links[peer]
	if len(payload) <= maxFastPayload && l.fast.data != nil && l.fast.hasRoom(len(payload)) {
		l.fast.put(uint32(t.config.Rank), l.sequence, h, payload, nil)
	} else if !t.sendShared(l, h, payload) {
		if !l.refused {
			t.refusing = append(t.refusing, l)
		}
		l.refused, l.needed = true, len(payload)
		return transport.Refused
	}
	l.sequence++
	t.lastSent = l
	if l.box.sleep.Load() != awake {
		l.wake()
	}
	return transport.Taken
}

// sendShared writes to the inbox if no other rank is doing so. The reader takes
// no lock, so a writer that is descheduled delays only the other writers.
func (t *Transport) sendShared(l *link, h *transport.Header, payload []byte) bool {
	rank := uint32(t.config.Rank)
	if l.box.inboxWriter.Load() != 0 || !l.box.inboxWriter.CompareAndSwap(0, rank+1) {
		return false
	}
	if position := l.box.inboxPosition.Load(); position != l.inbox.position {
		l.inbox.position, l.aloneSince = position, position
	}
	fits := l.inbox.hasRoom(len(payload))
	if fits {
		if l.paged < l.inbox.size {
			l.pageAhead()
		}
		l.inbox.put(rank, l.sequence, h, payload, &l.handover)
		if len(payload) <= maxFastPayload && l.fast.data == nil {
			l.askForRing(rank)
		}
		l.box.inboxPosition.Store(l.inbox.position)
	}
	l.box.inboxWriter.Store(0)
	return fits
}

// pageAhead maps the next part of the inbox in one call, on a lone writer's first way round it.
// Faulting each page in would take both ranks several times as long as copying it.
func (l *link) pageAhead() {
	const after, stride = 16 << 10, 128 << 10
	switch at := l.inbox.position; {
	case at >= l.inbox.size:
		l.paged = at
	case at >= l.paged && at-l.aloneSince >= after:
		l.paged = min(at+stride, l.inbox.size)
		l.box.region.populate(inboxOffset+int(at), inboxOffset+int(l.paged))
	}
}

// askForRing is called with the inbox's lock held, just after a frame was put.
func (l *link) askForRing(rank uint32) {
	l.short = min(l.short+1, fastRingAfter)
	taken := l.box.ringsTaken.Load()
	if l.short < fastRingAfter || taken >= fastRings || !l.inbox.hasRoom(0) {
		return
	}
	l.box.ringsTaken.Store(taken + 1)
	l.sequence++
	l.inbox.put(rank|namesRing, l.sequence, &transport.Header{Kind: transport.Watch, Tag: int32(taken)}, nil, nil)
	l.fast = l.box.fastRing(int(taken))
}
