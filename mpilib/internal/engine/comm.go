package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// Lane separates the kinds of traffic on a communicator: a message matches only
// a receive of its own lane.
type Lane uint8

// The lanes of a communicator.
const (
	User        Lane = iota
	Collective       // fails once any member has died
	Recovery         // still works after revocation
	Service          // neighbour exchanges, windows and files: a message must fill its buffer
	Partitioned      // the parts of partitioned transfers: likewise
	laneCount

	activeLane Lane = 255 // active messages, which belong to no communicator
)

// WorldID is the id of the communicator that holds a job's ranks.
const WorldID = 1

// Comm is a communicator. One whose messages arrive before NewComm exists only
// to keep them.
type Comm struct {
	e          *Engine
	id         uint64
	rank, size int
	peers      []int32 // nil if each rank is its own peer index
	name       string

	err        error
	closed     bool
	revocation *frame // a Revoke frame that came before NewComm
	broken     error  // the first death of a member
	unreported []error
	lanes      [laneCount]queues
}

// NewComm makes a communicator under an id that its members agree on and never
// use again. peers gives each rank's peer index; nil means this job's ranks.
func (e *Engine) NewComm(id uint64, rank int, peers []int32) *Comm {
	c := e.comm(id)
	c.rank, c.size, c.peers = rank, len(peers), peers
	if peers == nil {
		c.size = e.config.Size
	}
	if e.stopped {
		c.err, c.closed = errSessionClosed, true
	}
	for _, index := range e.failures {
		c.noteFailure(e.peers[index])
	}
	if f := c.revocation; f != nil {
		c.revocation = nil
		c.revoke(&f.header, f.payload)
	}
	return c
}

func (e *Engine) comm(id uint64) *Comm {
	if c := e.lastComm; c != nil && c.id == id {
		return c
	}
	c := e.comms[id]
	if c == nil {
		c = &Comm{e: e, id: id}
		e.comms[id] = c
	}
	e.lastComm = c
	return c
}

// ID returns the id given to NewComm. It needs no lock.
func (c *Comm) ID() uint64 { return c.id }

// Rank returns this process's rank. It needs no lock.
func (c *Comm) Rank() int { return c.rank }

// Size returns the number of ranks. It needs no lock.
func (c *Comm) Size() int { return c.size }

// Engine returns the engine of c. It needs no lock.
func (c *Comm) Engine() *Engine { return c.e }

// Peer returns the peer index of a rank. It needs no lock.
func (c *Comm) Peer(rank int) int {
	if c.peers == nil {
		return rank
	}
	return int(c.peers[rank])
}

// RankOf returns the rank of a peer, or NoRank. It needs no lock.
func (c *Comm) RankOf(peer int) int {
	if c.peers == nil && peer < c.size {
		return peer
	}
	if rank := slices.Index(c.peers, int32(peer)); rank >= 0 {
		return rank
	}
	return NoRank
}

// SetName sets what stall reports call c.
func (c *Comm) SetName(name string) { c.name = name }

func (c *Comm) displayName() string {
	switch {
	case c.name != "":
		return c.name
	case c.id == WorldID:
		return "world"
	}
	return fmt.Sprintf("comm-%04x", uint16(c.id))
}

// Err returns nil unless c is revoked or closed.
func (c *Comm) Err() error { return c.err }

// laneErr returns why nothing can start on a lane.
func (c *Comm) laneErr(lane Lane) error {
	switch {
	case c.err != nil && (lane != Recovery || c.closed):
		return c.err
	case lane == Collective:
		return c.broken
	}
	return nil
}

// Failed returns the ranks that are known to have died, in ascending order.
func (c *Comm) Failed() []int {
	var ranks []int
	for _, index := range c.e.failures {
		if rank := c.RankOf(index); rank != NoRank {
			ranks = append(ranks, rank)
		}
	}
	slices.Sort(ranks)
	return ranks
}

// Free closes c in this process. Transfers that have begun go on, and receives
// that are still unmatched end with ErrClosed.
func (c *Comm) Free() {
	if c.closed {
		return
	}
	e := c.e
	c.err, c.closed = errCommClosed, true
	for lane := range laneCount {
		q := &c.lanes[lane]
		for q.posted.head != nil {
			q.posted.head.Complete(c.err)
		}
		for q.probes.head != nil {
			q.probes.head.Complete(c.err)
		}
		e.dropUnexpected(q)
	}
	delete(e.comms, c.id)
	e.lastComm, e.unsettled = nil, true
}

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
	h := transport.Header{Kind: transport.Revoke, Context: c.id, Source: int32(c.e.config.Rank), Tag: revokedPlainly}
	if errors.Is(cause, ErrMismatch) {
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
	for step := 1; step < c.size; step *= 2 {
		c.tell((c.rank+step)%c.size, h, text)
		c.tell((c.rank-step+c.size)%c.size, h, text)
	}
	for r := range e.requests.pending {
		if r.comm == c && r.lane != Recovery {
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
