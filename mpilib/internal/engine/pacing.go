package engine

import (
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// A poll of shared memory takes nanoseconds, and a poll of the network a system call. So once a rank
// has both kinds of link, its waits and tests pace the network, unless they name a peer that is on it.

// pacing is what a rank knows of its links for that.
type pacing struct {
	pacers    []transport.Pacer // those that have a link
	hasDirect bool
}

func (p *pacing) noteLink(t transport.Transport) {
	if pacer, ok := t.(transport.Pacer); ok && !slices.Contains(p.pacers, pacer) {
		p.pacers = append(p.pacers, pacer)
	}
	if _, ok := t.(transport.Direct); ok {
		p.hasDirect = true
	}
}

func (p *pacing) applies() bool { return len(p.pacers) > 0 && p.hasDirect }

func (p *pacing) set(on bool) {
	for _, pacer := range p.pacers {
		pacer.Pace(on)
	}
}

func (p *pacing) hasten() {
	for _, pacer := range p.pacers {
		pacer.Hasten()
	}
}

// onNetwork reports whether a member of c, or a wildcard, has a link that is not direct.
func (c *Comm) onNetwork(member int) bool {
	if member < 0 || member >= c.size { // a plan may name the rank of a part on another communicator
		return false
	}
	p := c.e.known(c.Peer(member))
	return p != nil && p.link != nil && p.direct == nil
}

// onNetwork reports whether w, which is not over, is for one such member.
func (w *wait) onNetwork() bool {
	if r := w.request; r != nil {
		return !w.forAny && r.comm.onNetwork(r.rank)
	}
	return w.comm != nil && w.comm.onNetwork(w.rank)
}
