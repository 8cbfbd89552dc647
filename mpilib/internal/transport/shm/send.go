package shm

import (
	"github.com/gompi-hpc/gompi/mpilib/internal/cache"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// link is this rank's way into one peer's mailbox.
type link struct {
	fast     ring // without data while this rank has none
	inbox    ring
	box      mailbox
	sequence uint16 // of the next frame, whichever ring it takes
	short    int    // frames that a fast ring would have taken

	aloneSince uint64           // the inbox's position after another writer's last frame
	paged      uint64           // how much of the inbox needs no pageAhead
	lease      *transport.Lease // nil unless it is lent

	lockedOut bool // the last try for the inbox's lock failed
	refused   bool
	needed    int // the length of the refused payload

	rank     int
	doorbell int
	pid      int // 0 if its memory cannot be read
	dead     bool
}

// linkTo returns the link to a rank, or nil if it is not attached.
func (t *Transport) linkTo(rank int) *link { return t.links.Get(rank) }

// Send implements transport.Transport. It never takes part of a frame.
func (t *Transport) Send(peer int, h *transport.Header, payload []byte, _ bool) transport.Result {
	l := t.links.Get(peer)
	if len(payload) <= maxFastPayload && l.fast.data != nil && l.fast.hasRoom(len(payload)) {
		l.fast.put(uint32(t.config.Self.Rank), l.sequence, h, payload)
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
	rank := uint32(t.config.Self.Rank)
	if !l.lockInbox(rank) {
		return false
	}
	if position := l.box.inboxPosition.Load(); position != l.inbox.position {
		l.inbox.position, l.aloneSince = position, position
	}
	alone := l.inbox.position != l.aloneSince // the last frame was this rank's too
	fits := l.inbox.hasRoom(len(payload))
	if fits {
		if l.paged < l.inbox.size {
			l.pageAhead()
		}
		l.inbox.put(rank, l.sequence, h, payload)
		if len(payload) <= maxFastPayload && l.fast.data == nil {
			l.askForRing(rank)
		}
		l.box.inboxPosition.Store(l.inbox.position)
	}
	l.box.inboxWriter.Store(0)
	if fits && alone && len(payload) > maxFastPayload && len(payload) < cache.StringMoveFrom {
		l.inbox.expectAnother(len(payload))
	}
	return fits
}

// lockInbox outwaits another writer's copy, since a refused frame stays in a sender that goes
// off to compute. A writer that takes longer is not running, and is not waited for again.
func (l *link) lockInbox(rank uint32) bool {
	const tries = 256
	for range tries {
		if l.box.inboxWriter.Load() == 0 && l.box.inboxWriter.CompareAndSwap(0, rank+1) {
			l.lockedOut = false
			return true
		}
		if l.lockedOut {
			break
		}
		cache.Pause()
	}
	l.lockedOut = true
	return false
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
