package agree

import (
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
)

// A suspect is a rank whose link to this one has ended. If it has died, proof
// comes soon and the agreement goes on. If none comes, the agreement is abandoned.

const (
	checkInterval = grace.Tick
	// The checks are counted, so that time spent suspended does not count.
	checksToAbandon = int(grace.DeathProof / checkInterval)
)

// watchSuspects starts the checks, if a suspect may hold up a call.
func (c *Comm) watchSuspects() {
	if c.suspected == nil && c.sequence.waits() && c.sequence.anySuspect() {
		c.suspected = map[int]int{}
		time.AfterFunc(checkInterval, c.checkSuspects)
	}
}

func (c *Comm) checkSuspects() {
	t := c.table
	t.e.Lock()
	defer t.e.Unlock()
	suspects := c.comm.Suspects()
	if t.stopped || !c.sequence.waits() || len(suspects) == 0 {
		c.suspected = nil
		return
	}
	for _, rank := range suspects {
		if c.suspected[rank] == checksToAbandon {
			c.abandon(rank)
			return
		}
		t.config.SeekProof(c.comm.Peer(rank), c.suspected[rank])
		c.suspected[rank]++
	}
	time.AfterFunc(checkInterval, c.checkSuspects)
}

func (c *Comm) abandon(suspect int) {
	c.suspected = nil
	c.sequence.abandon(brokenLink{int32(c.comm.Rank()), int32(suspect)})
	c.settle()
	c.wakeCaller()
}
