package core

import (
	"context"
	"slices"

	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/agree"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// Agree reports whether every surviving rank passed true. If some rank has
// failed, the answer comes with ErrRankFailed.
func (c *Comm) Agree(ctx context.Context, ok bool) (bool, error) {
	d, err := c.agreements.Agree(ctx, ok)
	if err != nil || len(d.Failed) == 0 {
		return d.OK, err
	}
	ranks := make([]int, len(d.Failed))
	for i, rank := range d.Failed {
		ranks[i] = int(rank)
	}
	return d.OK, mpierr.Errorf(mpierr.ErrRankFailed, "%s failed; Shrink gives a communicator of the rest", rankset.Phrase(ranks))
}

// Shrink returns a new communicator of c's surviving ranks, in their order.
func (c *Comm) Shrink(ctx context.Context, name string) (*Comm, error) {
	d, err := c.agreements.Shrink(ctx, c.revokeSurvivors)
	if err != nil {
		return nil, err
	}
	survivors := c.survivors(d, name)
	if survivors == nil {
		return nil, mpierr.Errorf(mpierr.ErrRankFailed, "the other ranks have given this one up as failed")
	}
	return survivors, nil
}

// survivors makes the communicator that a Shrink has decided on, or returns nil if this rank is not in it.
func (c *Comm) survivors(d agree.Decision, name string) *Comm {
	const shrunk = 0x736872756e6b // keeps the id apart from those that other calls derive from c's
	id := signature.Mix(signature.Mix(c.p2p.ID(), shrunk), d.Round)
	return c.subset(id, name, func(rank int) bool {
		_, failed := slices.BinarySearch(d.Failed, int32(rank))
		return !failed
	})
}

// revokeSurvivors keeps the others from waiting for this rank on a communicator that its program never got.
func (c *Comm) revokeSurvivors(d agree.Decision) {
	unclaimed := c.survivors(d, "")
	if unclaimed != nil {
		unclaimed.Revoke()
		_ = unclaimed.Close() // fails only if the session has closed it
	}
}
