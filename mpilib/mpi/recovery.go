package mpi

import (
	"context"
	"slices"

	"github.com/gompi-hpc/gompi/internal/rankset"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// Revoke ends every operation on c, present and future, on every rank, with
// [ErrRevoked]. One rank calls it to fetch the others out of whatever they wait
// in. Only [Comm.Agree], [Comm.Shrink], [Comm.Failed] and [Comm.Close] work afterwards.
//
// A job outlives a failed rank only if its ranks call [Init] and not [Main].
func (c *Comm) Revoke() {
	c.e.Lock()
	defer c.e.Unlock()
	c.c.Revoke(engine.Errorf(ErrRevoked, "rank %d revoked the communicator", c.Rank()))
}

// Failed returns the ranks of c that this rank knows to have failed. Other
// ranks may know of more or fewer.
func (c *Comm) Failed() []int {
	c.e.Lock()
	defer c.e.Unlock()
	return slices.Clone(c.c.Failed())
}

// Agree reports whether every surviving rank passed true. All survivors get the
// same answer, even if c is revoked or ranks fail meanwhile. If some rank has
// failed, the answer comes with [ErrRankFailed], again on all survivors alike.
//
// Every live rank must make the same calls of Agree and [Comm.Shrink] on c, one
// at a time, but they need not fall at the same place among c's collectives. If
// ctx ends first, this rank's vote still counts.
func (c *Comm) Agree(ctx context.Context, ok bool) (bool, error) {
	d, err := c.coll.lane.Agree(ctx, "Agree", ok)
	if err == nil && len(d.Failed) > 0 {
		ranks := make([]int, len(d.Failed))
		for i, rank := range d.Failed {
			ranks[i] = int(rank)
		}
		err = engine.Errorf(ErrRankFailed, "%s failed; Shrink gives a communicator of the rest", rankset.Phrase(ranks))
	}
	return d.OK, c.collectiveError("Agree", err)
}

// Shrink returns a new communicator of c's surviving ranks, in their order. It
// works on a revoked communicator, under the rules given for [Comm.Agree]. A
// rank that fails during the call may still be a member: then shrink again.
func (c *Comm) Shrink(ctx context.Context, opts ...CommOption) (*Comm, error) {
	d, err := c.coll.lane.Agree(ctx, "Shrink", true)
	if err != nil {
		return nil, c.collectiveError("Shrink", err)
	}
	survivors := c.subset(d.Unique, opts, func(rank int) bool {
		_, failed := slices.BinarySearch(d.Failed, int32(rank))
		return !failed
	})
	if survivors == nil {
		return nil, c.collectiveError("Shrink", engine.Errorf(ErrRankFailed, "the other ranks have given this one up as failed"))
	}
	return survivors, nil
}
