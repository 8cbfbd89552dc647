package pmixsrv

import (
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/internal/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// get is a rank's request for another's data.
type get struct {
	job     *job
	rank    int
	key     string // empty for all
	wait    bool   // for the owner to commit
	fresh   bool   // trust nothing fetched earlier
	timeout time.Duration
	done    func(*rankData, error)

	ownerGone bool // and has left no data
	asker     *proc
	run       uint32
	waited    time.Duration
}

func (p *proc) get(g *get) {
	s := p.server
	g.asker = p
	if p.isGo && g.job == p.job {
		// Go ranks do not fence at init, so only this keeps one program's endpoints from the next.
		g.run = p.run
	}
	s.gets[g] = true
	switch owner := g.job.procs[g.rank]; {
	case owner != nil && g.wait:
		owner.whenCommitted(g.run, func() { s.finishGet(g) })
	case owner != nil || !g.fresh && g.satisfied():
		s.finishGet(g)
	case g.fresh || g.aloneInBlock():
		s.fetchOne(g)
	default:
		s.fetchBlock(g)
	}
	if s.gets[g] {
		s.startClock()
		s.checkGet(g)
	}
}

func (g *get) known(rank int) *rankData {
	data := g.job.remote[rank]
	if owner := g.job.procs[rank]; owner != nil {
		data = owner.committed
	}
	if data == nil || data.run < g.run {
		return nil
	}
	return data
}

func (g *get) aloneInBlock() bool {
	_, ranks := g.job.blockOf(g.rank)
	return len(ranks) == 1
}

func (g *get) satisfied() bool {
	data := g.known(g.rank)
	return data != nil && hasKey(data.values, g.key)
}

func (g *get) request() *wire.Fetch {
	return &wire.Fetch{Proc: &wire.Proc{Job: g.job.id, Rank: uint32(g.rank)}, Run: g.run}
}

// fetchBlock shares one fetch among all the local ranks that want data from the same block.
// That fetch waits for no rank, so one slow rank does not hide its neighbours.
func (s *Server) fetchBlock(g *get) {
	j, epoch := g.job, g.job.epoch
	key, _ := j.blockOf(g.rank)
	j.fetching[key] = append(j.fetching[key], func() {
		if g.satisfied() {
			s.finishGet(g)
		} else if s.gets[g] {
			s.fetchOne(g)
		}
	})
	if len(j.fetching[key]) > 1 {
		return
	}
	request := g.request()
	request.Neighbours = true
	s.fetch(key.node, request, func(r *wire.Reply) {
		if j.epoch == epoch {
			s.remember(r.Data)
		}
		followers := j.fetching[key]
		delete(j.fetching, key)
		for _, follow := range followers {
			follow()
		}
	})
}

func (s *Server) fetchOne(g *get) {
	request, epoch := g.request(), g.job.epoch
	request.Wait = g.wait
	s.fetch(g.job.ranks.NodeOf(g.rank), request, func(r *wire.Reply) {
		if g.job.epoch != epoch && s.gets[g] {
			s.fetchOne(g)
			return
		}
		s.remember(r.Data)
		s.finishGet(g)
	})
}

func (s *Server) finishGet(g *get) {
	switch {
	case g.satisfied():
		s.answerGet(g, g.known(g.rank), nil)
	case g.known(g.rank) != nil || !g.wait:
		s.answerGet(g, nil, pmix.StatusNotFound)
	default:
		g.ownerGone = true // its ending says what that means
		s.checkGet(g)
	}
}

// neighbours gives the data that is at hand for the other ranks in the wanted rank's block.
func (g *get) neighbours() (key block, found []*rankData) {
	room := neighbourBytes
	key, ranks := g.job.blockOf(g.rank)
	for _, rank := range ranks {
		own := g.job == g.asker.job && rank == g.asker.rank
		if data := g.known(rank); data != nil && rank != g.rank && !own && data.bytes <= room {
			found, room = append(found, data), room-data.bytes
		}
	}
	return key, found
}

func (s *Server) answerGet(g *get, data *rankData, err error) {
	if s.gets[g] {
		delete(s.gets, g)
		g.done(data, err)
	}
}

// checkGet settles a request whose owner has ended without committing.
func (s *Server) checkGet(g *get) {
	for _, e := range s.endings {
		mayMatter := e.How == wire.Ending_NEVER_STARTED || g.ownerGone
		if !mayMatter || e.Job != g.job.id || !s.gets[g] {
			continue
		}
		culprit := []int{g.rank}
		switch _, found := slices.BinarySearch(e.list(), g.rank); {
		case !found:
		case e.How == wire.Ending_EXITED:
			s.answerGet(g, nil, refuse(pmix.StatusNotFound, "%s", s.describeEnding(e, culprit)))
		case s.heldUp(g.asker, e, culprit):
			s.answerGet(g, nil, refuse(pmix.StatusProcAborted, "%s", s.describeEnding(e, culprit)))
		}
	}
}

// ageGet runs at each tick of the clock.
func (s *Server) ageGet(g *get) {
	if g.waited += tick; g.timeout > 0 && g.waited >= g.timeout {
		s.answerGet(g, nil, pmix.StatusTimeout)
	}
	s.checkGet(g)
}
