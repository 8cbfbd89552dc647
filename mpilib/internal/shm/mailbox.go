package shm

import (
	"sync/atomic"
	"unsafe"
)

const (
	inboxSize    = 256 << 10
	fastRingSize = 128 << 10
	fastRings    = 8

	controlSize = 4 << 10
	mailboxSize = controlSize + inboxSize + overrun + fastRings*(fastRingSize+overrun)
)

// The values of control.sleep.
const (
	awake   = 0
	asleep  = 1
	starved = 2 // asleep, and waiting for room in some peer's ring
)

// control is the start of a mailbox. Words that different ranks write often lie
// on different lines.
type control struct {
	sleep      atomic.Uint32
	roomWanted atomic.Uint32 // a starved peer waits for this rank to read
	ringsTaken atomic.Uint32
	_          [lineSize - 12]byte

	inboxPosition atomic.Uint64
	inboxWriter   atomic.Uint32 // a lock: 0, or the holder's rank plus one
	_             [lineSize - 12]byte

	consumed [1 + fastRings]struct {
		atomic.Uint64
		_ [lineSize - 8]byte
	}
}

// mailbox is the memory through which one rank receives: an inbox that all its
// peers share, and fast rings that the busiest of them get to themselves.
type mailbox struct {
	*control
	region *region
}

func mailboxIn(r *region) mailbox {
	return mailbox{(*control)(unsafe.Pointer(&r.bytes[0])), r}
}

func (m mailbox) inbox() ring { return m.ringAt(0, controlSize, inboxSize) }

func (m mailbox) fastRing(i int) ring {
	return m.ringAt(1+i, controlSize+inboxSize+overrun+i*(fastRingSize+overrun), fastRingSize)
}

func (m mailbox) ringAt(index, offset, size int) ring {
	return ring{data: m.region.bytes[offset : offset+size+overrun], size: uint64(size), consumed: &m.consumed[index].Uint64}
}
