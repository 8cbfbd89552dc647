package mpi

import (
	"cmp"
	"context"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
)

// collState is a communicator's part in collectives.
type collState struct{ lane *coll.Lane }

// collSession is a session's part in collectives.
type collSession struct {
	auditor  *coll.Auditor
	parent   parentLink
	contacts contactBook
}

func (s *Session) startCollectives() {
	s.colls.auditor = coll.NewAuditor(s.e, coll.Job{
		Size: s.env.Size, Host: s.env.Host, NodeOf: s.env.NodeOf,
		Abort: func(err error) { s.abort(exitFailure, err) },
	})
	s.world.coll.lane = s.colls.auditor.NewLane(s.world.c, "")
}

func (s *collSession) sendFinal() { s.auditor.Finish() }

func (s *collSession) verify(ctx context.Context) error {
	defer s.auditor.Release()
	return s.auditor.Verify(ctx)
}

var errNilComm = invalid("the communicator is nil; Split and Create return nil to a rank that they leave out")

// collectiveError wraps err for the program, even if c is nil.
func (c *Comm) collectiveError(op string, err error) error {
	if c == nil {
		return looseError(op, err)
	}
	return c.opError(op, NoRank, AnyTag, err)
}

// A CommOption adjusts a new communicator.
type CommOption struct {
	_    [0]func()
	name string
}

// Named gives a communicator the name that stall reports and messages about
// mismatched collectives call it by.
func Named(name string) CommOption { return CommOption{name: name} }

// derive makes a communicator whose members have agreed on id.
func (c *Comm) derive(id uint64, rank int, peers []int32, opts []CommOption) *Comm {
	name := ""
	for _, o := range opts {
		name = cmp.Or(o.name, name)
	}
	if isWholeJob(peers, c.s.env.Size) {
		peers = nil // which the engine takes for the job's ranks, with no list to keep or search
	}
	d := c.s.newComm(id, rank, peers)
	d.coll.lane = c.s.colls.auditor.NewLane(d.c, name)
	c.e.Lock()
	defer c.e.Unlock()
	d.c.SetName(name)
	return d
}

func isWholeJob(peers []int32, size int) bool {
	for rank, peer := range peers {
		if int(peer) != rank {
			return false
		}
	}
	return len(peers) == size
}

// subset derives a communicator of the chosen ranks, in order. It returns nil
// if this rank is not one of them.
func (c *Comm) subset(id uint64, opts []CommOption, chosen func(rank int) bool) *Comm {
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
			peers = append(peers, int32(c.c.Peer(rank)))
		}
	}
	return c.derive(id, own, peers, opts)
}

// note records a collective that needs no communication, and returns an id for
// the communicator that it makes.
func (c *Comm) note(ctx context.Context, kind coll.Kind) (uint64, error) {
	if c == nil {
		return 0, c.collectiveError(kind.String(), errNilComm)
	}
	id, err := c.coll.lane.Note(ctx, &coll.Signature{Kind: kind})
	return coll.Mix(id, 0), c.collectiveError(kind.String(), err)
}

// Dup returns a communicator with c's ranks, whose messages and collectives
// never meet c's. It is a collective, but waits for no other rank.
func (c *Comm) Dup(ctx context.Context, opts ...CommOption) (*Comm, error) {
	id, err := c.note(ctx, coll.Dup)
	if err != nil {
		return nil, err
	}
	return c.subset(id, opts, func(int) bool { return true }), nil
}

// Split returns a communicator of the ranks that passed the same color, ordered
// by key and then by their rank in c. A color must not be negative, except that
// a rank that passes [NoColor] gets nil. It is a collective.
func (c *Comm) Split(ctx context.Context, color, key int, opts ...CommOption) (*Comm, error) {
	type choice struct{ color, key, rank int64 }
	k := collective{c: c}
	if k.Kind = coll.Split; color < 0 && color != NoColor {
		k.invalid("color is %d, but must be NoColor or not negative", color)
	}
	var members []choice
	var id uint64
	err := k.composite(ctx, 0, func(lane *coll.Lane) {
		for _, m := range allgatherValue(lane, c, choice{int64(color), int64(key), int64(c.Rank())}) {
			if m.color == int64(color) {
				members = append(members, m)
			}
		}
		id = coll.Mix(lane.Digest(), uint64(color))
	})
	if err != nil || color == NoColor {
		return nil, err
	}
	slices.SortStableFunc(members, func(a, b choice) int { return cmp.Compare(a.key, b.key) })
	peers := make([]int32, len(members))
	for i, m := range members {
		peers[i] = int32(c.c.Peer(int(m.rank)))
	}
	return c.derive(id, slices.Index(peers, int32(c.c.Peer(c.Rank()))), peers, opts), nil
}

// SplitNode returns a communicator of the ranks of c that belong to this rank's
// job and run on its node, in order. It is a collective, but waits for no other rank.
func (c *Comm) SplitNode(ctx context.Context, opts ...CommOption) (*Comm, error) {
	id, err := c.note(ctx, coll.SplitNode)
	if err != nil {
		return nil, err
	}
	env := c.s.env
	here := func(rank int) bool {
		peer := c.c.Peer(rank)
		return peer < env.Size && env.NodeOf(peer) == env.NodeOf(env.Rank)
	}
	first := 0
	for !here(first) {
		first++
	}
	return c.subset(coll.Mix(id, uint64(first)), opts, here), nil
}

// Close releases c. Later calls on it give [ErrClosed], as do receives that are
// still unmatched. It waits for no other rank, so it works even if ctx is
// done, and it does nothing to a nil c.
// [Session.Close] closes whatever is left, so only a program that makes many
// communicators needs it. The world communicator cannot be closed.
func (c *Comm) Close(ctx context.Context) error {
	if c == nil {
		return nil
	}
	if c == c.s.world {
		return c.collectiveError("Close", invalid("the world communicator closes with its session"))
	}
	return c.collectiveError("Close", c.coll.lane.Close())
}
