package engine

import (
	"errors"

	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

const (
	maxRevocationText = 2 << 10
	revokedPlainly    = 0
	revokedMismatch   = 1
	// directRevocation is the largest communicator whose every member hears from
	// the revoking rank itself, and so depends on no rank to pass the word on.
	directRevocation = 256
)

// Revoke ends every operation on c, at every member, with ErrRevoked and the
// text of cause. If cause is an ErrMismatch, so is their error.
func (c *Comm) Revoke(cause error) {
	if c.err != nil {
		return
	}
	text := []byte(cause.Error())
	text = text[:min(len(text), maxRevocationText)]
	h := transport.Header{Kind: kindRevoke, Context: c.id, Source: int32(c.e.config.Rank), Tag: revokedPlainly}
	if errors.Is(cause, mpierr.ErrMismatch) {
		h.Tag = revokedMismatch
	}
	if c.size <= directRevocation {
		for rank := range c.size {
			c.tell(rank, &h, text)
		}
	}
	c.revoke(&h, text)
}

// revoke acts on the first word of a revocation, and passes it to the ranks at
// each power of two's distance, so that it gets round members that have died.
func (c *Comm) revoke(h *transport.Header, text []byte) {
	e := c.e
	switch {
	case c.err != nil || c.revocation != nil:
		return
	case c.size == 0:
		c.revocation = e.frames.get(h, text)
		return
	case h.Tag == revokedMismatch:
		c.err = revokedByMismatch(string(text))
	default:
		c.err = revokedBy(int(h.Source), string(text))
	}
	e.RecallLeases()
	for step := 1; step < c.size; step *= 2 {
		c.tell((c.rank+step)%c.size, h, text)
		c.tell((c.rank-step+c.size)%c.size, h, text)
	}
	for _, r := range e.requests.unfinishedOn(c) {
		if r.lane != Recovery {
			r.Abandon(c.err)
		}
	}
	for lane := range laneCount {
		if lane != Recovery {
			e.dropUnexpected(&c.lanes[lane])
		}
	}
	e.unsettled = true
}

func (c *Comm) tell(rank int, h *transport.Header, payload []byte) {
	if rank != c.rank {
		c.e.control(c.e.peer(c.Peer(rank)), *h, payload)
	}
}
