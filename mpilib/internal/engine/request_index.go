package engine

import "slices"

// A goodbye, a death, a revocation and a Free each concern the requests of one peer or one
// communicator. Posting only notes that a request has changed. The next of those events
// indexes the ones that are still unfinished, so none of them passes the requests of others.

// noteChange has r indexed before the next search. It must be in neither index.
func (p *requestPool) noteChange(r *Request) {
	if !r.changed {
		r.changed = true
		p.changed = append(p.changed, r)
	}
}

// forgetFree keeps the list of changes from holding the requests that trim has dropped.
func (p *requestPool) forgetFree() {
	p.changed = shrunk(slices.DeleteFunc(p.changed, func(r *Request) bool {
		r.changed = r.state != free
		return !r.changed
	}))
}

func (p *requestPool) indexChanged() {
	p.steps += len(p.changed)
	for _, r := range p.changed {
		r.changed = false
		if r.Done() && r.state != claimed {
			continue
		}
		r.enter(&p.byComm, r.comm.id)
		if r.peer != nil && r.state != claimed {
			r.enter(&p.byPeer, uint64(r.peer.index))
		}
	}
	p.changed = p.changed[:0]
}

// pendingWith returns the sends, receives and probes of a peer that are not done.
func (p *requestPool) pendingWith(other *peer) []*Request {
	p.indexChanged()
	return p.byPeer.all(uint64(other.index))
}

// unfinishedOn returns those of a communicator, and its matched probes that hold a message.
func (p *requestPool) unfinishedOn(c *Comm) []*Request {
	p.indexChanged()
	return slices.DeleteFunc(p.byComm.all(c.id), func(r *Request) bool { return r.comm != c })
}
