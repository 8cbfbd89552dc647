package core

import (
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// A Comm may have two groups, as MPI's intercommunicator does. Its sends, receives and probes then
// name ranks of the other group, and Dup and Split keep both groups. Rank, Size, Group and a
// collective without [coll.Across] still take it as one group.

// Across turns ic into one Comm with two groups. ic must not be used again.
func (ic *Intercomm) Across() *Comm {
	boundary := ic.remoteStart
	if boundary == 0 {
		boundary = ic.RemoteSize()
	}
	_ = ic.local.Close() // nothing has run on it
	return ic.merged.divide(boundary)
}

// divide gives a new communicator two groups, of which the second starts at boundary, unless that is 0.
func (c *Comm) divide(boundary int) *Comm {
	c.e.Lock()
	defer c.e.Unlock()
	c.boundary = boundary
	if c.Rank() < boundary {
		c.p2p.SetRemoteStart(boundary)
	}
	return c
}

// Boundary returns the first rank of c's second group, or 0 if it has one group.
func (c *Comm) Boundary() int { return c.boundary }

// LocalRank returns the caller's rank in its own group.
func (c *Comm) LocalRank() int {
	if c.Rank() < c.boundary {
		return c.Rank()
	}
	return c.Rank() - c.boundary
}

// LocalSize returns the number of ranks in the caller's own group.
func (c *Comm) LocalSize() int {
	if c.Rank() < c.boundary {
		return c.boundary
	}
	return c.Size() - c.boundary
}

// RemoteSize returns the number of ranks that a message can name: those of the other group, if there are two.
func (c *Comm) RemoteSize() int {
	if c.boundary == 0 {
		return c.Size()
	}
	return c.Size() - c.LocalSize()
}

// Groups returns the caller's own group and the other, which is empty if c has one group.
func (c *Comm) Groups() (local, remote Group) {
	all := c.Group()
	if c.boundary == 0 {
		return all, all.with(nil)
	}
	peers := all.list()
	first, second := all.with(peers[:c.boundary]), all.with(peers[c.boundary:])
	if c.Rank() < c.boundary {
		return first, second
	}
	return second, first
}

// Merge returns a communicator of both of c's groups as one. A group that passes high comes last, unless both do.
func (c *Comm) Merge(ctx context.Context, high bool, name string) (*Comm, error) {
	key := 0
	if high {
		key = 1
	}
	id, members, err := c.gatherChoices(ctx, 0, key)
	if err != nil {
		return nil, err
	}
	for rank := 1; rank < len(members); rank++ {
		if rank != c.boundary && members[rank].key != members[rank-1].key {
			return nil, mpierr.Errorf(mpierr.ErrMismatch, "the ranks of one group disagree on whether it is the high one")
		}
	}
	sortByKey(members)
	return c.commOf(id, members, name), nil
}
