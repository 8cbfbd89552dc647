package shm

import (
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/cache"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// Lend implements transport.Lessor. The holder writes by lease.h. It gets the inbox
// only once that needs no pageAhead.
func (t *Transport) Lend(peer, length int, lease *transport.Lease) bool {
	l := t.links.Get(peer)
	longest := 0
	if l.paged >= l.inbox.size {
		longest = maxPayload
	}
	isFast := length <= maxFastPayload
	useful := isFast && l.fast.data != nil || !isFast && length <= longest
	if !useful || t.config.InProcess { // C must not hold Go's memory
		return false
	}
	l.lease = lease
	lease.Sender = uint64(t.config.Self.Rank)
	lease.Header.Sequence = l.sequence
	lease.Sleep = uintptr(unsafe.Pointer(&l.box.sleep))
	l.fast.lend(&lease.Fast)
	l.inbox.lend(&lease.Inbox)
	lease.InboxPosition = uintptr(unsafe.Pointer(&l.box.inboxPosition))
	lease.InboxWriter = uintptr(unsafe.Pointer(&l.box.inboxWriter))
	lease.InboxLongest = int64(longest)
	lease.StringMoveFrom = int64(cache.StringMoveFrom)
	return true
}

func (r *ring) lend(to *transport.LeasedRing) {
	to.Data = uintptr(unsafe.Pointer(unsafe.SliceData(r.data)))
	to.Consumed = uintptr(unsafe.Pointer(r.consumed))
	to.Size = r.size
	to.Position, to.Known = r.position, r.known
}

// Recall implements transport.Lessor.
func (t *Transport) Recall(peer int, lease *transport.Lease) {
	l := t.links.Get(peer)
	l.lease = nil
	l.sequence = lease.Header.Sequence
	l.fast.position, l.fast.known = lease.Fast.Position, lease.Fast.Known
	l.inbox.position, l.inbox.known = lease.Inbox.Position, lease.Inbox.Known
}
