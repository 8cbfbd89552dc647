package core

import (
	"encoding/binary"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// A join can fail on some ranks after the leaders have met, when others may have the Intercomm.
// A rank that knows the other group by then makes the communicators only to revoke them. If some
// rank does not, its leader fails too, and tells it the ids, so that it keeps nothing that comes for them.

var errJoinAbandoned = mpierr.Errorf(mpierr.ErrRevoked, "the call failed on the leader")

// abandonJoin ends a join that has failed with err on a rank that knows its result.
func (c *Comm) abandonJoin(op string, own groupInfo, result *leaderResult, isLeader bool, err error) {
	if ic, linkErr := c.link(own, result.Other, result.First, ""); linkErr == nil {
		ic.merged.discard(op, err)
		ic.local.discard(op, err)
	}
	if !isLeader {
		return
	}
	local, merged := joinIDs(own, result.Other, result.First)
	c.e.Lock()
	defer c.e.Unlock()
	for rank := range c.Size() {
		if rank != c.Rank() {
			c.e.SendActive(c.p2p.Peer(rank), engine.TopicJoinFailed, idBytes(local, merged))
		}
	}
}

func (s *Session) serveFailedJoins() {
	s.e.Lock()
	defer s.e.Unlock()
	s.e.HandleActive(engine.TopicJoinFailed, func(_ int, payload []byte) {
		if len(payload) == 16 {
			go s.forgoJoin(binary.LittleEndian.Uint64(payload), binary.LittleEndian.Uint64(payload[8:]))
		}
	})
}

// forgoJoin makes sure that this rank never makes the communicators of a join, unless it has.
func (s *Session) forgoJoin(local, merged uint64) {
	s.unlessMade(merged, func() {
		s.neverMade(local)
		s.neverMade(merged)
	})
}
