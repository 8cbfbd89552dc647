package engine

import (
	"fmt"
	"slices"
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
	peers      PeerList
	foreign    []int32 // those of other jobs
	name       string
	origin     uint64 // see SetOrigin

	remoteStart int // see SetRemoteStart

	err        error
	closed     bool
	freed      bool   // Free has been called
	freeLater  bool   // see DeferFree
	references int    // requests that a Free is waiting for
	revocation *frame // a Revoke frame that came before NewComm
	broken     error  // the first death of a member
	unreported []error
	lanes      [laneCount]queues
}

// NewComm makes a communicator under an id that its members agree on and never
// use again. peers gives each rank's peer index.
func (e *Engine) NewComm(id uint64, rank int, peers PeerList) *Comm {
	c := e.comms[id]
	if c == nil {
		c = e.addComm(id)
	}
	c.rank, c.size = rank, peers.Size()
	c.peers = peers
	c.foreign = e.use(peers.From(e.config.Size))
	if e.stopped {
		c.err, c.closed = errSessionClosed, true
	}
	for _, index := range e.failures {
		c.noteFailure(e.peers.Get(index))
	}
	if f := c.revocation; f != nil {
		c.revocation = nil
		c.revoke(&f.header, f.payload)
	}
	return c
}

// comm returns the communicator that a frame names, or nil if this rank has closed it.
func (e *Engine) comm(id uint64) *Comm {
	if c := e.lastComm; c != nil && c.id == id {
		return c
	}
	c := e.comms[id]
	if c == nil && !e.Closed(id) {
		c = e.addComm(id)
	}
	e.lastComm = c
	return c
}

func (e *Engine) addComm(id uint64) *Comm {
	c := &Comm{e: e, id: id}
	e.comms[id] = c
	return c
}

// SetOrigin records what kind of call made c.
func (c *Comm) SetOrigin(origin uint64) { c.origin = origin }

// CommsFrom returns the ids of the open communicators with that origin.
func (e *Engine) CommsFrom(origin uint64) (ids []uint64) {
	for id, c := range e.comms {
		if c.origin == origin {
			ids = append(ids, id)
		}
	}
	return ids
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
func (c *Comm) Peer(rank int) int { return int(c.peers.At(rank)) }

// Peers returns each rank's peer index. It needs no lock.
func (c *Comm) Peers() PeerList { return c.peers }

// IsWholeJob reports whether c's ranks are this job's, in order. It needs no lock.
func (c *Comm) IsWholeJob() bool { return c.peers.Equal(FirstPeers(c.e.config.Size)) }

// SpansJobs reports whether c has a process of another job. It needs no lock.
func (c *Comm) SpansJobs() bool { return len(c.foreign) > 0 }

// RankOf returns the rank of a peer, or NoRank. It needs no lock.
func (c *Comm) RankOf(peer int) int { return c.peers.RankOf(int32(peer)) }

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
