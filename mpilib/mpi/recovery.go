package mpi

import (
	"context"
)

// Revoke ends every operation on c, present and future, on every rank, with
// [ErrRevoked]. One rank calls it to fetch the others out of whatever they wait
// in. Only [Comm.Agree], [Comm.Shrink], [Comm.Failed] and [Comm.Close] work afterwards.
//
// A job outlives a failed rank only if its ranks call [Init] and not [Main].
func (c *Comm) Revoke() { c.core().Revoke() }

// Failed returns the ranks of c that this rank knows to have failed. Other
// ranks may know of more or fewer.
func (c *Comm) Failed() []int { return c.core().Failed() }

// Agree reports whether every surviving rank passed true. All ranks that get an
// answer get the same, even if c is revoked, or ranks fail or close meanwhile. If some
// rank has failed or left, the answer comes with [ErrRankFailed], again on all alike.
//
// Every live rank must make the same calls of Agree and [Comm.Shrink] on c, one
// at a time, but they need not fall at the same place among c's collectives.
// If one calls Agree where another calls Shrink, all get [ErrMismatch]. A rank
// that closes c or its session in place of an Agree ends the job with that error.
//
// A rank counts as failed only if it is certain to have ended. If a link breaks and no
// proof of that comes in ten seconds, there is no answer: the error is [ErrRevoked],
// and it ends the job as a rank that cannot be reached does.
//
// If ctx ends first, even before the call, this rank's vote still counts while its
// session is open, and the others get the answer. Every later Agree on c then gives
// [ErrRevoked], on all ranks, since it could be a second try on one and a new
// question on another. To go on, all call Shrink.
func (c *Comm) Agree(ctx context.Context, ok bool) (bool, error) {
	const op = "Agree"
	if c == nil {
		return false, c.callError(op, errNilComm)
	}
	answer, err := c.core().Agree(ctx, ok)
	return answer, c.callError(op, err)
}

// Shrink returns a new communicator of c's surviving ranks, in their order. It
// works on a revoked communicator, under the rules given for [Comm.Agree]. A
// rank that fails during the call may still be a member: then shrink again.
//
// If ctx ends first, even before the call, this rank has left: its later calls
// of Agree and Shrink on c give [ErrRevoked], and it should close its session.
// The others find their new communicator revoked, and shrink again.
func (c *Comm) Shrink(ctx context.Context, opts ...CommOption) (*Comm, error) {
	const op = "Shrink"
	if c == nil {
		return nil, c.callError(op, errNilComm)
	}
	d, err := c.core().Shrink(ctx, nameOf(opts))
	return (*Comm)(d), c.callError(op, err)
}
