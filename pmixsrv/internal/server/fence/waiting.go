package fence

import (
	"cmp"
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/report"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// What happens to a fence that does not complete.

// Ended says that some ranks, on any node, are gone. Open fences see it at the next tick.
func (t *Table) Ended(e *report.Ending) { t.endings = append(t.endings, e) }

// NextFences lists, for each kind of fence that a rank has used, the first that it has not entered.
// They go with its ending, so that other nodes can tell a fence that it skipped.
func (t *Table) NextFences(rank Rank) (next []*wire.FenceID) {
	for signature, count := range t.entered[rank] {
		next = append(next, &wire.FenceID{Signature: signature, Sequence: count})
	}
	slices.SortFunc(next, func(a, b *wire.FenceID) int { return cmp.Compare(a.Signature, b.Signature) })
	return next
}

// blocks reports whether a fence that includes one of the ending's ranks can never complete.
// A rank that entered it and then exited has done its part.
func blocks(e *report.Ending, key wire.FenceKey) bool {
	return e.How != wire.Ending_EXITED || !slices.ContainsFunc(e.NextFences, func(next *wire.FenceID) bool {
		return next.Signature == key.Signature && next.Sequence > key.Sequence
	})
}

// checkEndings brings the fence's blockers up to date, and tells the host whom they hold up.
func (t *Table) checkEndings(f *fence) {
	for _, e := range t.endings[f.endingsSeen:] {
		if !blocks(e, f.key) {
			continue
		}
		culprits := slices.DeleteFunc(slices.Clone(e.List()), func(r int) bool { return !f.members.has(e.Job, r) })
		if len(culprits) > 0 {
			f.blockers = append(f.blockers, blocker{e, culprits})
		}
	}
	f.endingsSeen = len(t.endings)
	for _, b := range f.blockers {
		for _, w := range f.waiters {
			if !w.waits() {
				continue
			}
			if err := t.host.HeldUp(w.rank, b.ending, b.culprits); err != nil {
				w.answer(Result{}, err)
			}
		}
	}
}

// Tick lets one grace.Tick pass, and reports whether a rank may still be waiting.
func (t *Table) Tick() (waiting bool) {
	for _, f := range t.open {
		if !f.hasWaiters() {
			continue
		}
		t.checkEndings(f)
		if len(f.blockers) == 0 {
			t.age(f)
		}
		waiting = waiting || f.hasWaiters()
	}
	return waiting
}

func (f *fence) hasWaiters() bool { return slices.ContainsFunc(f.waiters, (*waiter).waits) }

func (t *Table) age(f *fence) {
	f.waited += grace.Tick
	for _, w := range f.waiters {
		if w.deadline > 0 && f.waited >= w.deadline {
			w.answer(Result{}, wire.Refuse(pmix.StatusTimeout, "the %s timed out", f.kind))
		}
	}
	justReached := func(limit time.Duration) bool { return limit > 0 && f.waited >= limit && f.waited-grace.Tick < limit }
	if fatal := justReached(t.cfg.AbortAfter); fatal || justReached(t.cfg.ReportAfter) {
		t.host.Slow(&wire.SlowFence{Id: f.key.ID(), Members: f.members.wire(), Fatal: fatal})
	}
}

// Describe adds to each local rank's state the open fences that it has entered.
func (t *Table) Describe(stateOf func(Rank) *wire.RankState) {
	for _, f := range t.open {
		for _, w := range f.waiters {
			state := stateOf(w.rank)
			state.Fences = append(state.Fences, f.key.ID())
			if w.waits() {
				state.WaitsIn = f.kind
			}
		}
	}
}
