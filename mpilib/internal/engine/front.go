package engine

import (
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// A Front is C that spares a program some calls into Go. It writes eager messages
// to links that the engine has lent it, and defers receives while nothing could match them.
type Front interface {
	// Leases returns all of its leases, which start closed.
	Leases() []transport.Lease
	// PostDeferred has the deferred receives posted soon, and no more deferred. It does not block.
	PostDeferred()
}

// Lend opens one of the front's leases for the program's messages of about a length to a rank, if the link can be lent.
// The lease has all the credit that is left. It lasts until the engine sends to that peer itself, or anything fails.
func (c *Comm) Lend(to, length int, lease *transport.Lease, key transport.LeaseKey) {
	e := c.e
	p := e.known(c.Peer(c.Member(User, to)))
	if p == nil || p.lessor == nil || p.err != nil || p.backlogged || c.err != nil || e.config.Synchronous {
		return
	}
	e.recall(p)
	e.recallLease(lease)
	if !p.lessor.Lend(p.index, length, lease) {
		return
	}
	h := &lease.Header
	h.Context, h.Source = c.id, int32(c.rank)
	h.Kind, h.Lane = kindEager, uint8(User)
	lease.Peer, lease.Key = int32(p.index), key
	lease.Credit, lease.Overhead = int64(e.creditLimit-p.unconsumed), frameOverhead
	p.lease, p.lent = lease, lease.Credit
	p.unconsumed = e.creditLimit
	lease.State.Store(transport.LeaseOpen)
}

// recall takes p's link back, if it is lent.
func (e *Engine) recall(p *peer) {
	if p.lease != nil {
		e.closeLease(p)
	}
}

func (e *Engine) closeLease(p *peer) {
	lease := p.lease
	for !lease.State.CompareAndSwap(transport.LeaseOpen, transport.LeaseClosed) {
		time.Sleep(time.Microsecond) // the writer needs only nanoseconds, but may need this CPU for them
	}
	p.lessor.Recall(p.index, lease)
	p.unconsumed -= int(lease.Credit)
	if lease.Credit != p.lent {
		e.progress++
	}
	p.lease = nil
}

func (e *Engine) recallLease(lease *transport.Lease) {
	if lease.State.Load() != transport.LeaseClosed {
		e.closeLease(e.peers.Get(int(lease.Peer)))
	}
}

// RecallLeases takes back every link that is lent.
func (e *Engine) RecallLeases() {
	if e.config.Front == nil {
		return
	}
	leases := e.config.Front.Leases()
	for i := range leases {
		e.recallLease(&leases[i])
	}
}

// WakeLeased wakes a peer that the holder of a lease has found asleep.
func (e *Engine) WakeLeased(index int) {
	if p := e.peers.Get(index); p.lessor != nil {
		p.lessor.Wake(index)
	}
}

// MayDefer reports whether posting a receive on c would only queue it. If so, that
// holds until the next poll, which tells the front to post what it has deferred.
func (c *Comm) MayDefer() bool {
	c.e.deferring = c.lanes[User].unexpected.head == nil
	return c.e.deferring
}
