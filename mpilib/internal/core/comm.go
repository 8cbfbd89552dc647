package core

import (
	"errors"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/agree"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/profile"
)

// Wildcards, the rank that stands for nobody, and the color of no communicator.
const (
	AnySource = engine.AnySource
	AnyTag    = engine.AnyTag
	NoRank    = engine.NoRank
	NoColor   = NoRank + 1
)

// A Comm is a communicator.
type Comm struct {
	session    *Session
	e          *engine.Engine // the session's, one load nearer
	p2p        *engine.Comm
	sequence   *coll.Sequence
	agreements *agree.Comm
	profile    *profile.Recorder // nil unless the program's calls on it are being profiled
	boundary   int               // see Boundary

	partitioned runningParts // guarded by the engine's lock
}

// newComm makes a communicator whose members have agreed on id.
func (s *Session) newComm(id uint64, rank int, peers engine.PeerList, name string) *Comm {
	return s.openComm(id, rank, peers, name, nil)
}

// duplicate is newComm with c's ranks. The two share what their collectives know of the ranks' nodes.
func (c *Comm) duplicate(id uint64, name string) *Comm {
	return c.session.openComm(id, c.Rank(), c.p2p.Peers(), name, c.sequence)
}

func (s *Session) openComm(id uint64, rank int, peers engine.PeerList, name string, original *coll.Sequence) *Comm {
	c := &Comm{session: s, e: s.e, profile: s.profile}
	s.e.Lock()
	c.p2p = s.e.NewComm(id, rank, peers)
	c.p2p.SetName(name)
	s.e.Unlock()
	c.sequence = s.collectives.Open(c.p2p, name, original)
	c.agreements = s.agreements.Open(c.p2p)
	return c
}

// SetName sets what stall reports call c.
func (c *Comm) SetName(name string) {
	c.e.Lock()
	defer c.e.Unlock()
	c.p2p.SetName(name)
}

// Session returns the session that c belongs to.
func (c *Comm) Session() *Session { return c.session }

// Rank returns the caller's rank.
func (c *Comm) Rank() int { return c.p2p.Rank() }

// Size returns the number of ranks.
func (c *Comm) Size() int { return c.p2p.Size() }

// onThisNode reports whether a rank belongs to this rank's job and runs on its node.
func (c *Comm) onThisNode(rank int) bool { return c.e.Local(c.p2p.Peer(rank)) }

// FirstOnThisNode returns the lowest rank that is on this node.
func (c *Comm) FirstOnThisNode() int {
	if c.p2p.IsWholeJob() {
		return c.session.env.LocalRanks[0]
	}
	first := 0
	for !c.onThisNode(first) {
		first++
	}
	return first
}

// Revoke ends every operation on c, present and future, on every rank.
func (c *Comm) Revoke() {
	c.revoke(mpierr.Errorf(mpierr.ErrRevoked, "rank %d revoked the communicator", c.Rank()))
}

// RevokeFor revokes c, because the call op has failed on this rank in a way that the others cannot see.
func (c *Comm) RevokeFor(op string, err error) { c.revoke(errFailedAlone(op, err)) }

func (c *Comm) revoke(cause error) {
	c.e.Lock()
	defer c.e.Unlock()
	c.p2p.Revoke(cause)
}

// Failed returns the ranks of c that this rank knows to have failed.
func (c *Comm) Failed() []int {
	c.e.Lock()
	defer c.e.Unlock()
	return slices.Clone(c.p2p.Failed())
}

// Close releases c at once, unless a collective is running on it. Receives that
// are still unmatched end with ErrClosed. It waits for no other rank.
func (c *Comm) Close() error {
	if c == c.session.world {
		return mpierr.Invalid("the world communicator closes with its session")
	}
	if err := c.sequence.Close(); err != nil {
		return err
	}
	c.agreements.Close()
	return nil
}

// CloseAfterPending is Close that lets unfinished operations go on: sends, receives,
// claimed messages and nonblocking collectives. It returns at once, and c closes when
// they have ended. The caller must start no more.
func (c *Comm) CloseAfterPending() error {
	if c == c.session.world {
		return c.Close() // which refuses
	}
	c.deferFree(true)
	err := c.sequence.CloseAfterPending()
	if err == nil {
		c.agreements.Close()
	} else if !errors.Is(err, mpierr.ErrClosed) {
		c.deferFree(false)
	}
	return err
}

func (c *Comm) deferFree(on bool) {
	c.e.Lock()
	defer c.e.Unlock()
	c.p2p.DeferFree(on)
}
