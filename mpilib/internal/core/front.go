package core

import (
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// These serve the shortcuts of a C front: see [engine.Front]. They decline under a profile, which must see every call.

// Lease and LeaseKey are those of the transports.
type (
	Lease    = transport.Lease
	LeaseKey = transport.LeaseKey
)

// TrySend sends a short message at once and with no request, or does nothing and returns false.
// After a success it opens lease, unless that is nil, for the next messages to the same rank.
func (c *Comm) TrySend(b *datatype.Buffer, to, tag int, lease *Lease, key LeaseKey) bool {
	if c.profile != nil {
		return false
	}
	c.e.Lock()
	sent := c.p2p.TrySend(engine.User, b, to, tag, 0)
	if sent && lease != nil {
		c.p2p.Lend(to, b.Size(), lease, key)
	}
	c.e.Unlock()
	return sent
}

// MayDefer reports whether receives on c may be deferred, until the engine asks for them.
func (c *Comm) MayDefer() bool {
	c.e.Lock()
	defer c.e.Unlock()
	return c.profile == nil && c.p2p.MayDefer()
}

// A DeferredRecv is the arguments of a StartRecv, and its result.
type DeferredRecv struct {
	Op        string
	Buffer    datatype.Buffer
	From, Tag int
	Request   Request
}

// StartDeferred starts the receives in order.
func (c *Comm) StartDeferred(receives []DeferredRecv) {
	c.e.Lock()
	for i := range receives {
		d := &receives[i]
		r := c.p2p.PostRecv(engine.User, &d.Buffer, d.From, d.Tag)
		r.Op = d.Op
		d.Request = c.newRequest(r)
	}
	c.e.Unlock()
}

// RecallLeases closes every lease.
func (s *Session) RecallLeases() {
	s.e.Lock()
	defer s.e.Unlock()
	s.e.RecallLeases()
}

// WakeLeased wakes the peer of a lease.
func (s *Session) WakeLeased(peer int) {
	s.e.Lock()
	defer s.e.Unlock()
	s.e.WakeLeased(peer)
}
