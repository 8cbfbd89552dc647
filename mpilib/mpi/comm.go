package mpi

import (
	"math"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
)

// These are far from -1, so that rank-1 on rank 0 is an error and not a wildcard.
const (
	AnySource = core.AnySource // receive from whichever rank sends
	AnyTag    = core.AnyTag    // receive a message with any tag
	NoRank    = core.NoRank    // send to or receive from nobody, at once
	NoColor   = core.NoColor   // join no communicator in a split
)

// Comm is a communicator: a set of ranks, and a space in which their messages
// match. Messages on one communicator never meet receives on another.
type Comm core.Comm

func (c *Comm) core() *core.Comm { return (*core.Comm)(c) }

// Rank returns the caller's rank, from 0 to Size()-1.
func (c *Comm) Rank() int { return c.core().Rank() }

// Size returns the number of ranks.
func (c *Comm) Size() int { return c.core().Size() }

// checkRank accepts only a member of c. name is the argument's.
func (c *Comm) checkRank(name string, rank int) error {
	if uint(rank) < uint(c.Size()) {
		return nil
	}
	return errBadRank(name, rank, c.Size())
}

func (c *Comm) canSend(to, tag int) bool {
	return (uint(to) < uint(c.Size()) || to == NoRank) && uint(tag) <= math.MaxInt32
}

func (c *Comm) canRecv(from, tag int) bool {
	return (uint(from) < uint(c.Size()) || from == NoRank || from == AnySource) && (uint(tag) <= math.MaxInt32 || tag == AnyTag)
}

func (c *Comm) checkSend(to, tag int) error {
	switch {
	case !c.canSend(to, 0):
		return errBadRank("to", to, c.Size())
	case !c.canSend(to, tag):
		return errBadTag(tag)
	}
	return nil
}

func (c *Comm) checkRecv(from, tag int) error {
	switch {
	case !c.canRecv(from, 0):
		return errBadRank("from", from, c.Size())
	case !c.canRecv(from, tag):
		return errBadTag(tag)
	}
	return nil
}
