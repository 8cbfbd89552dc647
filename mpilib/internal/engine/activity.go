package engine

import (
	"context"
	"fmt"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/internal/job/rankset"
)

// Lifetime returns a context that ends with Stop. It needs no lock.
func (e *Engine) Lifetime() context.Context { return e.lifetime }

// Activity is a Snapshot in the terms of a stall report. It is called without the lock.
func (e *Engine) Activity() stall.Activity {
	s := e.Snapshot()
	a := stall.Activity{Progress: s.Progress, Finished: s.Finished}
	if s.Finished {
		return a // waiting for the others to finish is no stall
	}
	for _, w := range s.Waits {
		wait := stall.Wait{Call: w.Op, Comm: w.Comm, CommID: w.CommID, Peer: w.Peer, Tag: stall.None, Polling: w.Polling, Source: w.Source}
		switch {
		case w.Lane == Collective || w.Lane == Recovery:
			wait.Peer, wait.Members = stall.None, e.members(w.CommID)
		case w.Peer == AnySource:
			wait.Peer = stall.Any
		case w.Peer < 0 || w.Peer >= e.config.Size:
			wait.Peer = stall.None
		}
		wait.Sending = w.Sending && wait.Peer != stall.None
		if w.Lane == User && w.Peer != NoRank { // a wait for no message has no tag
			wait.Tag = max(w.Tag, stall.Any)
		}
		a.Waits = append(a.Waits, wait)
	}
	return a
}

// members lists a communicator's ranks that are in this job, or nothing if there is no such communicator.
func (e *Engine) members(id uint64) string {
	e.Lock()
	c := e.comms[id]
	e.Unlock()
	switch {
	case c == nil:
		return ""
	case c.IsWholeJob():
		return fmt.Sprintf("0-%d", e.config.Size-1)
	}
	var ranks []int
	for peer := range c.peers.All() {
		if int(peer) < e.config.Size {
			ranks = append(ranks, int(peer))
		}
	}
	return rankset.Format(ranks)
}
