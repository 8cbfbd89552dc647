package engine

// Free closes c in this process. Transfers that have begun go on, and receives
// that are still unmatched end with ErrClosed. Messages that come later are
// dropped, until a while after [Engine.Forget].
func (c *Comm) Free() {
	if c.closed || c.freed {
		return
	}
	c.freed = true
	c.e.tombstones.add(c.id, tombstone{foreign: c.e.use(c.foreign), intact: c.err == nil && c.broken == nil})
	if c.freeLater {
		c.referenceUnfinished()
	}
	if c.references == 0 {
		c.close()
	}
}

// DeferFree says whether Free keeps c matching until the operations that are unfinished
// at that moment have ended. A matched probe counts until its message has been received.
func (c *Comm) DeferFree(on bool) { c.freeLater = on }

// referenceUnfinished counts only now, so that requests cost nothing more on a communicator in use.
func (c *Comm) referenceUnfinished() {
	reference := func(r *Request) {
		r.holdsComm, r.tracked = true, true
		c.references++
	}
	for _, r := range c.e.requests.unfinishedOn(c) {
		reference(r)
	}
	for r := c.e.requests.owned.head; r != nil; r = r.next {
		if r.comm == c {
			reference(r)
		}
	}
}

// releaseComm is for a request that a Free is waiting for, and that has just ended.
func (r *Request) releaseComm() {
	if r.claims && r.Err == nil {
		return // Receive follows
	}
	c, e := r.comm, r.comm.e
	r.holdsComm = false
	c.references--
	if c.references == 0 {
		e.due = append(e.due, c.close) // the caller may be walking the queues
		e.unsettled = true
	}
}

func (c *Comm) close() {
	if c.closed {
		return
	}
	e := c.e
	c.err, c.closed = errCommClosed, true
	e.RecallLeases()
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
	e.comms = Delete(e.comms, c.id, &e.peakComms)
	e.endUse(c.foreign)
	e.lastComm, e.unsettled = nil, true
}
