// Package report holds what a server tells the head of its ranks: endings, and faults.
//
// An ending says that a rank has finalized or is gone, which is a fault only if it holds up
// another. A fault ends the job. Both ends collect them in a [Batch]. The package reads no
// clock, sends nothing, and does not choose among faults, which is package blame's job.
package report

import (
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// Batch merges endings and faults that differ only in their ranks,
// so that what happens to a thousand ranks is said once.
type Batch struct {
	Faults  []*Fault
	endings []*Ending
}

// maxFaults bounds the different faults that compete to be named.
const maxFaults = 256

// Fault is one fault, with all the ranks that have it.
type Fault struct {
	*wire.Fault
	Culprits, HeldUp []int
	FirstSeen        time.Time
}

// Ending is one ending, with all the ranks that had it.
type Ending struct {
	*wire.Ending
	Age   time.Duration // since a server heard of it
	ranks []int
}

// List returns the ranks. They are parsed only if they matter, as there may be a million.
func (e *Ending) List() []int {
	if e.ranks == nil {
		e.ranks = wire.ParseRanks(e.Ranks)
	}
	return e.ranks
}

// Empty reports whether nothing has been added.
func (b *Batch) Empty() bool { return len(b.endings) == 0 && len(b.Faults) == 0 }

// AddEnding takes over m.
func (b *Batch) AddEnding(m *wire.Ending) {
	i := slices.IndexFunc(b.endings, func(e *Ending) bool {
		return e.Job == m.Job && e.How == m.How && e.Run == m.Run && e.Cause == m.Cause &&
			e.Expected == m.Expected && e.Survivable == m.Survivable &&
			slices.EqualFunc(e.NextFences, m.NextFences, func(x, y *wire.FenceID) bool { return x.Key() == y.Key() })
	})
	if i < 0 {
		i = len(b.endings)
		b.endings = append(b.endings, &Ending{Ending: m})
	}
	b.endings[i].ranks = append(b.endings[i].ranks, wire.ParseRanks(m.Ranks)...)
}

// AddFault takes over m, which has come just now.
func (b *Batch) AddFault(m *wire.Fault, now time.Time) {
	seen := now.Add(-time.Duration(m.AgeMs) * time.Millisecond)
	i := slices.IndexFunc(b.Faults, func(f *Fault) bool { return f.Kind == m.Kind && f.Job == m.Job && f.Text == m.Text })
	if i < 0 {
		if len(b.Faults) >= maxFaults && m.Kind == wire.Fault_ABORTED {
			return // only aborts come in endless variety
		}
		i = len(b.Faults)
		b.Faults = append(b.Faults, &Fault{Fault: m, FirstSeen: seen})
	}
	f := b.Faults[i]
	f.Culprits = append(f.Culprits, wire.ParseRanks(m.Ranks)...)
	if len(f.HeldUp) == 0 {
		f.WaitersJob = m.WaitersJob
	}
	if m.WaitersJob == f.WaitersJob {
		f.HeldUp = append(f.HeldUp, wire.ParseRanks(m.Waiters)...)
	}
	if seen.Before(f.FirstSeen) {
		f.FirstSeen = seen
	}
}

// Messages returns the batch for sending now.
func (b *Batch) Messages(now time.Time) (all []*wire.Message) {
	for _, f := range b.Faults {
		f.Ranks, f.Waiters = rankset.Format(f.Culprits), rankset.Format(f.HeldUp)
		f.AgeMs = uint32(now.Sub(f.FirstSeen).Milliseconds())
		all = append(all, &wire.Message{Body: &wire.Message_Fault{Fault: f.Fault}})
	}
	for _, e := range b.endings {
		e.Ranks = rankset.Format(e.ranks)
		all = append(all, &wire.Message{Body: &wire.Message_Ending{Ending: e.Ending}})
	}
	return all
}
