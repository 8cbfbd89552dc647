package mpi

import (
	"cmp"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
)

// Parts is a partitioned transfer: one message of a [Plan], cut into equal parts
// that leave as they become ready and can be used as they arrive. Its methods are
// safe from any goroutine.
//
// Partitioned transfers match only each other, by peer and tag, with no wildcards.
// The two sides need the same number of elements, but not of parts.
type Parts core.Parts

// SendParts adds a send of b in the given number of parts. In each run, the plan
// completes only once [Parts.MarkReady] has been called for every one.
func (p *Plan) SendParts(b Buffer, parts, to, tag int) *Parts {
	mistake := p.comm().checkParts(b, parts, "to", to, tag)
	return (*Parts)(p.core().AddParts("Plan.SendParts", b.data, parts, to, tag, true, mistake))
}

// RecvParts adds a receive into b, in the given number of parts, of what a peer's
// [Plan.SendParts] sends.
func (p *Plan) RecvParts(b Buffer, parts, from, tag int) *Parts {
	mistake := p.comm().checkParts(b.asDestination(), parts, "from", from, tag)
	return (*Parts)(p.core().AddParts("Plan.RecvParts", b.data, parts, from, tag, false, mistake))
}

func (c *Comm) checkParts(b Buffer, parts int, rankName string, rank, tag int) error {
	err := b.err
	if rank != NoRank {
		err = cmp.Or(err, c.checkRank(rankName, rank))
	}
	err = cmp.Or(err, c.checkSend(NoRank, tag))
	if err == nil && (parts < 1 || parts > core.MaxParts || b.data.Count()%parts != 0) {
		err = invalid("parts is %d, but must be from 1 to %d and divide the %d elements of b", parts, core.MaxParts, b.data.Count())
	}
	return err
}

// MarkReady sends part i of a running send. The caller must leave that part
// unchanged until the run has completed.
func (s *Parts) MarkReady(i int) error {
	return s.opError("Parts.MarkReady", (*core.Parts)(s).MarkReady(i))
}

// Arrived reports whether part i of a receive is in its buffer, in the current run
// or the one that has just completed.
func (s *Parts) Arrived(i int) (bool, error) {
	arrived, err := (*core.Parts)(s).Arrived(i)
	return arrived, s.opError("Parts.Arrived", err)
}

func (s *Parts) opError(op string, err error) error {
	c, rank, tag := (*core.Parts)(s).Target()
	return (*Comm)(c).opError(op, rank, tag, err)
}
