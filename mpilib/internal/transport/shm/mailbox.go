package shm

import (
	"sync/atomic"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/cache"
)

const (
	controlSize = 4 << 10

	// Long payloads always go through the inbox. One that outgrows a core's own
	// cache is twice as fast, since lines then come from the shared cache and not
	// from the other core. On a full node, memory is the limit either way.
	wideInbox   = 1 << 20
	narrowInbox = 256 << 10
	fewRanks    = 32

	fastRings      = 16
	fastRingSize   = 16 << 10
	maxFastPayload = 448
	fastRingSpan   = fastRingSize + slotSize + maxFastPayload
)

func inboxSizeFor(localRanks int) int {
	if localRanks <= fewRanks {
		return wideInbox
	}
	return narrowInbox
}

// A frame that starts near the end of a ring runs on past it, so each has slack for one.
const (
	inboxOffset = controlSize + fastRings*fastRingSpan
	inboxSlack  = cache.LineSize + maxPayload
)

func mailboxSize(inboxSize int) int { return inboxOffset + inboxSize + inboxSlack }

// The values of control.sleep.
const (
	awake        = 0
	asleep       = 1
	awaitingRoom = 2 // asleep, and waiting for room in some peer's ring
)

// control is the start of a mailbox. Words that different ranks write often lie
// on different lines.
type control struct {
	sleep      atomic.Uint32
	roomWanted atomic.Uint32 // a sleeping peer waits for this rank to read
	ringsTaken atomic.Uint32 // a bit for each: set under the inbox's lock, and cleared by the reader
	_          [cache.LineSize - 12]byte

	inboxPosition atomic.Uint64
	inboxWriter   atomic.Uint32 // a lock: 0, or the holder's rank plus one
	_             [cache.LineSize - 12]byte

	consumed [1 + fastRings]struct {
		atomic.Uint64
		_ [cache.LineSize - 8]byte
	}
}

// mailbox is the memory through which one rank receives: an inbox that all its
// peers share, and fast rings that the busiest get to themselves for short frames.
type mailbox struct {
	*control
	region *region
}

func mailboxIn(r *region) mailbox {
	return mailbox{(*control)(unsafe.Pointer(&r.bytes[0])), r}
}

func (m mailbox) inbox() ring {
	data := m.region.bytes[inboxOffset:]
	return ring{data: data, size: uint64(len(data) - inboxSlack), consumed: &m.consumed[0].Uint64}
}

// fastRing returns a ring that has just been taken. It goes on from where its last writer stopped.
func (m mailbox) fastRing(i int) ring {
	data := m.region.bytes[controlSize+i*fastRingSpan:][:fastRingSpan]
	consumed := &m.consumed[1+i].Uint64
	start := consumed.Load() &^ (slotSize - 1)
	return ring{data: data, size: fastRingSize, consumed: consumed, position: start, known: start}
}
