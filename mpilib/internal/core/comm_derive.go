package core

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// The name of a new communicator is what stall reports and mismatches call it. It may be empty.

// Dup returns a communicator with c's ranks. It waits for no other rank.
func (c *Comm) Dup(ctx context.Context, name string) (*Comm, error) {
	id, err := c.sequence.NewID(ctx, &signature.Signature{Kind: signature.Dup})
	return deriveOrRevoke(signature.Dup.String(), err, func() *Comm {
		return c.duplicate(id, name).divide(c.boundary)
	})
}

// SplitNode returns a communicator of c's ranks on this node. It waits for no other rank.
func (c *Comm) SplitNode(ctx context.Context, name string) (*Comm, error) {
	id, err := c.sequence.NewID(ctx, &signature.Signature{Kind: signature.SplitNode})
	return deriveOrRevoke(signature.SplitNode.String(), err, func() *Comm {
		if c.p2p.IsWholeJob() {
			local := c.session.env.LocalRanks
			g := c.Group().Include(local)
			return c.session.newComm(signature.Mix(id, uint64(local[0])), g.Rank(), g.peers, name)
		}
		return c.subset(signature.Mix(id, uint64(c.FirstOnThisNode())), name, c.onThisNode)
	})
}

// Create returns a communicator of the processes in g, or nil if this process is not one of them.
// Only they call it, and it waits for no other's call. Calls with different tags or groups may come in any order.
func (c *Comm) Create(ctx context.Context, g Group, tag int, name string) (*Comm, error) {
	op := signature.Create.String()
	ranks := g.RanksIn(c.Group())
	if i := slices.Index(ranks, NoRank); i >= 0 {
		err := c.Report(op, NoRank, AnyTag, mpierr.Invalid("rank %d of g is not in the communicator", i))
		c.RevokeFor(op, err) // no other rank can know which call this was meant to be
		return nil, err
	}
	if g.Rank() == NoRank {
		return nil, nil
	}
	return c.createAmong(ctx, op, g, signature.Mix(signature.HashInts(ranks), uint64(tag)), name)
}

// createAmong makes a communicator of g, whose members all pass c and key.
func (c *Comm) createAmong(ctx context.Context, op string, g Group, key uint64, name string) (*Comm, error) {
	s := c.session
	set := signature.Mix(c.p2p.ID(), key)
	derive := func(id uint64) *Comm {
		d := s.newComm(id, g.Rank(), g.peers, name)
		s.subsetIDs.noteMade(set, d)
		return d
	}
	c.e.Lock()
	refusal := cmp.Or(ctx.Err(), c.p2p.Err())
	c.e.Unlock()
	if errors.Is(refusal, mpierr.ErrClosed) {
		return nil, refusal
	}
	late := func(id uint64) {
		s.unlessMade(id, func() { derive(id).discard(op, cmp.Or(ctx.Err(), errNoSubsetID)) })
	}
	id, err := s.subsetIDs.take(ctx, op, c, g, set, late)
	if err != nil {
		return nil, err
	}
	return deriveOrRevoke(op, refusal, func() *Comm { return derive(id) })
}

// CreateTogether is Create as a collective of all c's ranks, whose groups are equal or apart, and within c.
// It sends no message.
func (c *Comm) CreateTogether(ctx context.Context, g Group, name string) (*Comm, error) {
	id, err := c.sequence.NewID(ctx, &signature.Signature{Kind: signature.Create})
	if g.Rank() == NoRank {
		return nil, err
	}
	id = signature.Mix(id, signature.HashInts(g.RanksIn(c.Group())))
	return deriveOrRevoke(signature.Create.String(), err, func() *Comm { return c.session.newComm(id, g.Rank(), g.peers, name) })
}

// deriveOrRevoke returns the result of derive, unless the call has failed on this rank.
// The other ranks did not wait for this one and may have the communicator all the
// same, so then it is made only to be revoked.
func deriveOrRevoke(op string, err error, derive func() *Comm) (*Comm, error) {
	if err == nil {
		return derive(), nil
	}
	if !errors.Is(err, mpierr.ErrClosed) {
		derive().discard(op, err)
	}
	return nil, err
}

// unlessMade calls giveUp if this rank has not had the communicator id. Such calls take turns.
func (s *Session) unlessMade(id uint64, giveUp func()) {
	s.linking.Lock()
	defer s.linking.Unlock()
	s.e.Lock()
	made := s.e.Made(id)
	s.e.Unlock()
	if !made {
		giveUp()
	}
}

// discard revokes and closes a communicator that the program never gets, because op has failed with err.
func (c *Comm) discard(op string, err error) {
	c.RevokeFor(op, err)
	c.session.agreements.Excuse()
	_ = c.Close() // fails only if the session has closed it
}

// Split returns a communicator of the ranks that passed the same color, ordered
// by key and then by their rank in c. For NoColor it returns nil. If c has two groups,
// so has the result, which is nil unless both passed the color.
func (c *Comm) Split(ctx context.Context, color, key int, name string) (*Comm, error) {
	id, members, err := c.gatherChoices(ctx, color, key)
	if err != nil || color == NoColor {
		return nil, err
	}
	boundary := slices.IndexFunc(members, func(m choice) bool { return int(m.rank) >= c.boundary })
	if c.boundary != 0 && boundary < 1 {
		return nil, nil
	}
	sortByKey(members[:boundary])
	sortByKey(members[boundary:])
	return c.commOf(id, members, name).divide(boundary), nil
}

func sortByKey(members []choice) {
	slices.SortStableFunc(members, func(a, b choice) int { return cmp.Compare(a.key, b.key) })
}

// commOf makes the communicator of members, in their order.
func (c *Comm) commOf(id uint64, members []choice, name string) *Comm {
	peers := make([]int32, len(members))
	for i, m := range members {
		peers[i] = int32(c.p2p.Peer(int(m.rank)))
	}
	rank := slices.Index(peers, int32(c.p2p.Peer(c.Rank())))
	return c.session.newComm(id, rank, engine.ListPeers(peers), name)
}

// A choice is one rank's arguments to Split.
type choice struct{ color, key, rank int64 }

// gatherChoices returns the id and the members of this rank's part of a Split.
func (c *Comm) gatherChoices(ctx context.Context, color, key int) (id uint64, members []choice, err error) {
	err = c.inSteps(ctx, &signature.Signature{Kind: signature.Split}, 0, func(r *coll.Runner) {
		for _, m := range allgatherStep(c, r, choice{int64(color), int64(key), int64(c.Rank())}) {
			if m.color == int64(color) {
				members = append(members, m)
			}
		}
		id = signature.Mix(r.Digest(), uint64(color))
		r.Forget()
	})
	if err != nil && id != 0 {
		c.session.neverMade(id)
	}
	return id, members, err
}

// neverMade keeps other ranks from waiting for this one on a communicator that only they have got.
func (s *Session) neverMade(id uint64) {
	s.collectives.NeverMade(id)
	s.agreements.Excuse()
}

// subset makes a communicator of the chosen ranks, in order. It returns nil
// if this rank is not one of them.
func (c *Comm) subset(id uint64, name string, chosen func(rank int) bool) *Comm {
	if !chosen(c.Rank()) {
		return nil
	}
	var peers []int32
	own := 0
	for rank := range c.Size() {
		if rank == c.Rank() {
			own = len(peers)
		}
		if chosen(rank) {
			peers = append(peers, int32(c.p2p.Peer(rank)))
		}
	}
	return c.session.newComm(id, own, engine.ListPeers(peers), name)
}

// onDup runs the steps of the collective call op on a duplicate of c, and closes
// that if they fail. A profile counts them under op.
func (c *Comm) onDup(ctx context.Context, op, name string, mistake error, steps func(dup *Comm) error) error {
	c.reportEarly(op, mistake)
	if c.profile != nil {
		defer c.profile.Begin(op, 0).End()
	}
	dup, err := c.Dup(ctx, name)
	if err != nil {
		return err
	}
	dup.profile = nil
	err = dup.revokeIfCancelled(ctx, op, steps(dup))
	if err != nil {
		c.session.agreements.Excuse()
		_ = dup.Close() // err says more
	}
	return err
}
