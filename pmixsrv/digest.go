package pmixsrv

import (
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/internal/rankset"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// digest merges endings and faults that differ only in their ranks,
// so that what happens to a thousand ranks is said once.
type digest struct {
	endings []*ending
	faults  []*fault
}

// maxFaults bounds the different faults that compete to be named.
const maxFaults = 256

type fault struct {
	*wire.Fault
	ranks, waiters []int
	firstSeen      time.Time
}

func (d *digest) empty() bool { return len(d.endings) == 0 && len(d.faults) == 0 }

func (d *digest) addEnding(m *wire.Ending) {
	i := slices.IndexFunc(d.endings, func(e *ending) bool {
		return e.Job == m.Job && e.How == m.How && e.Run == m.Run && e.Cause == m.Cause &&
			e.Expected == m.Expected && e.Survivable == m.Survivable &&
			slices.EqualFunc(e.NextFences, m.NextFences, func(a, b *wire.FenceID) bool { return fenceIDOf(a) == fenceIDOf(b) })
	})
	if i < 0 {
		i, d.endings = len(d.endings), append(d.endings, &ending{Ending: m})
	}
	d.endings[i].ranks = append(d.endings[i].ranks, parseRanks(m.Ranks)...)
}

func (d *digest) addFault(m *wire.Fault) {
	seen := time.Now().Add(-time.Duration(m.AgeMs) * time.Millisecond)
	i := slices.IndexFunc(d.faults, func(f *fault) bool { return f.Kind == m.Kind && f.Job == m.Job && f.Text == m.Text })
	if i < 0 {
		if len(d.faults) >= maxFaults && m.Kind == wire.Fault_ABORTED {
			return // only aborts come in endless variety
		}
		i, d.faults = len(d.faults), append(d.faults, &fault{Fault: m, firstSeen: seen})
	}
	f := d.faults[i]
	f.ranks = append(f.ranks, parseRanks(m.Ranks)...)
	if len(f.waiters) == 0 {
		f.WaitersJob = m.WaitersJob
	}
	if m.WaitersJob == f.WaitersJob {
		f.waiters = append(f.waiters, parseRanks(m.Waiters)...)
	}
	if seen.Before(f.firstSeen) {
		f.firstSeen = seen
	}
}

func distinct(numbers []int) []int { return slices.Compact(slices.Sorted(slices.Values(numbers))) }

func (d *digest) messages() (all []*wire.Message) {
	for _, f := range d.faults {
		f.Ranks, f.Waiters = rankset.Format(f.ranks), rankset.Format(f.waiters)
		f.AgeMs = uint32(time.Since(f.firstSeen).Milliseconds())
		all = append(all, &wire.Message{Body: &wire.Message_Fault{Fault: f.Fault}})
	}
	for _, e := range d.endings {
		e.Ranks = rankset.Format(e.ranks)
		all = append(all, &wire.Message{Body: &wire.Message_Ending{Ending: e.Ending}})
	}
	return all
}
