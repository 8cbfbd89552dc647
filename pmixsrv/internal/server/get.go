package server

import (
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/jobmap"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// Get is a rank's request for another's data.
type Get struct {
	Job     *jobmap.Job
	Rank    int
	Key     string // empty for all
	Wait    bool   // for the owner to commit
	Fresh   bool   // trust nothing fetched earlier
	Timeout time.Duration
	Done    func(*RankData, error)

	job       *jobState
	asker     *Rank
	run       uint32
	ownerGone bool // and has left no data
	waited    time.Duration
}

// Get answers g from this node, or else from the owner's.
func (r *Rank) Get(g *Get) {
	g.asker, g.job = r, r.server.jobs[g.Job.ID]
	if r.isGo && g.job == r.job {
		// Go ranks do not fence at init, so only this keeps one program's endpoints from the next.
		g.run = r.run
	}
	r.server.store.start(g)
}

func (st *store) start(g *Get) {
	st.gets[g] = true
	owner := g.job.ranks[g.Rank]
	switch {
	case owner != nil && g.Wait:
		owner.whenCommitted(g.run, func() { st.finish(g) })
	case owner != nil || !g.Fresh && g.satisfied():
		st.finish(g)
	case g.Fresh || g.aloneInBlock():
		st.fetchOne(g)
	default:
		st.fetchBlock(g)
	}
	if st.gets[g] {
		st.server.startTicks()
		st.checkEndings(g)
	}
}

func (g *Get) known(rank int) *RankData {
	data := g.job.remote[rank]
	if owner := g.job.ranks[rank]; owner != nil {
		data = owner.committed
	}
	if data == nil || data.run < g.run {
		return nil
	}
	return data
}

func (g *Get) aloneInBlock() bool {
	_, ranks := g.job.blockOf(g.Rank)
	return len(ranks) == 1
}

func (g *Get) satisfied() bool {
	data := g.known(g.Rank)
	return data != nil && HasKey(data.Values, g.Key)
}

func (g *Get) request() *wire.Fetch {
	return &wire.Fetch{Proc: &wire.Proc{Job: g.job.ID, Rank: uint32(g.Rank)}, Run: g.run}
}

// fetchBlock shares one fetch among all the local ranks that want data from the same block.
// That fetch waits for no rank, so one slow rank does not hide its neighbours.
func (st *store) fetchBlock(g *Get) {
	j, epoch := g.job, g.job.epoch
	key, _ := j.blockOf(g.Rank)
	j.fetching[key] = append(j.fetching[key], func() {
		if g.satisfied() {
			st.finish(g)
		} else if st.gets[g] {
			st.fetchOne(g)
		}
	})
	if len(j.fetching[key]) > 1 {
		return
	}
	request := g.request()
	request.Neighbours = true
	st.fetch(key.node, request, func(r *wire.Reply) {
		if j.epoch == epoch {
			st.remember(r.Data)
		}
		waiting := j.fetching[key]
		delete(j.fetching, key)
		for _, resume := range waiting {
			resume()
		}
	})
}

func (st *store) fetchOne(g *Get) {
	request, epoch := g.request(), g.job.epoch
	request.Wait = g.Wait
	st.fetch(g.job.Ranks.NodeOf(g.Rank), request, func(r *wire.Reply) {
		if g.job.epoch != epoch && st.gets[g] {
			st.fetchOne(g)
			return
		}
		st.remember(r.Data)
		st.finish(g)
	})
}

func (st *store) finish(g *Get) {
	switch {
	case g.satisfied():
		st.answer(g, g.known(g.Rank), nil)
	case g.known(g.Rank) != nil || !g.Wait:
		st.answer(g, nil, pmix.StatusNotFound)
	case st.server.head.err != nil && st.server.signalled[syscall.SIGTERM]: // so no ending will come
		st.answer(g, nil, wire.Refuse(pmix.StatusUnreachable, "%s", noWayToRankText(g.Rank)))
	default:
		g.ownerGone = true // its ending says what that means
		st.checkEndings(g)
	}
}

// Neighbours gives the data that is at hand for the other ranks in the wanted rank's block,
// or in the whole job if that saves the asker further requests at little cost.
func (g *Get) Neighbours() (key Block, found []*RankData) {
	room := neighbourBytes
	key, ranks := g.job.blockOf(g.Rank)
	if !g.asker.isGo && g.job.isSmallAndAtHand() {
		key = Block{job: g.job.ID, node: everyNode}
		ranks = slices.Concat(g.job.Local, slices.Sorted(maps.Keys(g.job.remote)))
	}
	for _, rank := range ranks {
		own := g.job == g.asker.job && rank == g.asker.Number
		if data := g.known(rank); data != nil && rank != g.Rank && !own && data.bytes <= room {
			found = append(found, data)
			room -= data.bytes
		}
	}
	return key, found
}

func (st *store) answer(g *Get, data *RankData, err error) {
	if st.gets[g] {
		delete(st.gets, g)
		g.Done(data, err)
	}
}

// checkEndings answers a request whose owner has ended without committing.
func (st *store) checkEndings(g *Get) {
	endings := &st.server.endings
	for _, e := range endings.all {
		mayMatter := e.How == wire.Ending_NEVER_STARTED || g.ownerGone
		if !mayMatter || e.Job != g.job.ID || !st.gets[g] {
			continue
		}
		if _, found := slices.BinarySearch(e.List(), g.Rank); !found {
			continue
		}
		owner := []int{g.Rank}
		if e.How == wire.Ending_EXITED {
			st.answer(g, nil, wire.Refuse(pmix.StatusNotFound, "%s", endings.describe(e, owner)))
		} else if err := endings.holdUp(g.asker, e, owner); err != nil {
			st.answer(g, nil, err)
		}
	}
}

// tick lets one grace.Tick pass, and reports whether a request is still open.
func (st *store) tick() (waiting bool) {
	for g := range st.gets {
		g.waited += grace.Tick
		if g.Timeout > 0 && g.waited >= g.Timeout {
			st.answer(g, nil, pmix.StatusTimeout)
		}
		st.checkEndings(g)
	}
	return len(st.gets) > 0
}
