package transport

import "sync/atomic"

// The states of a Lease. Its holder moves it between LeaseOpen and LeaseWriting, and the engine does the rest.
// The transport may act as a holder too, inside Poll.
const (
	LeaseClosed = iota
	LeaseOpen
	LeaseWriting
)

// A Lease lets C write eager messages to one peer, without the cost of a call into Go.
// It is in C's memory, and shm/lease.h has the same layout.
type Lease struct {
	State atomic.Uint32
	Peer  int32
	Key   LeaseKey

	Header   Header // of the next frame, but for its tag, type and length
	Credit   int64  // that is left
	Overhead int64  // what a frame costs beyond its payload

	// The rest is the transport's own.
	Sender      uint64
	Sleep       uintptr
	Fast, Inbox LeasedRing

	InboxPosition, InboxWriter uintptr
	InboxLongest               int64 // the longest payload that may go there
	StringMoveFrom             int64 // as in package cache
}

// A LeasedRing is the writer's side of a ring. Its Data is 0 if there is none.
type LeasedRing struct {
	Data, Consumed        uintptr
	Size, Position, Known uint64
}

// A LeaseKey is the holder's names for the communicator and the peer.
type LeaseKey struct{ Comm, Rank int64 }

// Lessor is a Direct transport that can lend a link.
type Lessor interface {
	// Lend fills in the transport's part of a closed lease, for more payloads like the last, whose length
	// is given, or returns false. The engine sends nothing to the peer until Recall.
	// The holder asks for a Wake if the peer sleeps.
	Lend(peer, length int, l *Lease) bool
	// Recall goes on from where the holder of a lease, now closed, has stopped.
	Recall(peer int, l *Lease)
	// Wake is that of a Sharer.
	Wake(peer int)
}
