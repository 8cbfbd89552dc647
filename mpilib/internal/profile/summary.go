package profile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/rankset"
)

// maxRankRows keeps the table of a large job readable: past it, only the ranks
// at either extreme are listed.
const maxRankRows = 32

// A Summary totals the snapshots of a job. The zero value is empty.
type Summary struct {
	ranks []rankTotal
	calls map[string]*callTotal

	missing []int
	dropped int64
}

type rankTotal struct {
	rank            int
	host            string
	outside, inside time.Duration
	count, bytes    int64
	longest         Call
}

type callTotal struct {
	Call
	ranks       int
	least, most time.Duration
	mostRank    int
}

// Add counts one rank's snapshot.
func (s *Summary) Add(rank int, snapshot Snapshot) {
	if s.calls == nil {
		s.calls = map[string]*callTotal{}
	}
	row := rankTotal{rank: rank, host: snapshot.Host, inside: snapshot.Inside, outside: snapshot.Wall - snapshot.Inside}
	for _, call := range snapshot.Calls {
		row.count += call.Count
		row.bytes += call.Bytes
		if call.Time >= row.longest.Time {
			row.longest = call
		}
		total := s.calls[call.Name]
		if total == nil {
			total = &callTotal{Call: Call{Name: call.Name}, least: call.Time, mostRank: rank}
			s.calls[call.Name] = total
		}
		total.ranks++
		total.Count += call.Count
		total.Bytes += call.Bytes
		total.Time += call.Time
		total.least = min(total.least, call.Time)
		if call.Time > total.most {
			total.most, total.mostRank = call.Time, rank
		}
	}
	s.ranks = append(s.ranks, row)
	s.dropped += snapshot.Dropped
}

// Missing notes a rank that sent no snapshot.
func (s *Summary) Missing(rank int) { s.missing = append(s.missing, rank) }

// String renders a headline, a table of calls and a table of ranks.
func (s *Summary) String() string {
	if len(s.ranks) == 0 {
		return ""
	}
	var inside, outside time.Duration
	for _, r := range s.ranks {
		inside += r.inside
		outside += r.outside
	}
	n := time.Duration(len(s.ranks))
	busiest := slices.MaxFunc(s.ranks, byOutside)
	var text strings.Builder
	fmt.Fprintf(&text, "gompi: profile of %d ranks over %s: %.0f%% in the library; compute imbalance %.2f (rank %d on %s)\n",
		len(s.ranks), formatTime((inside+outside)/n), 100*ratio(inside, inside+outside),
		ratio(busiest.outside, outside/n), busiest.rank, busiest.host)
	text.WriteString(align(s.callRows()))
	text.WriteString(align(s.rankRows()))
	if len(s.missing) > 0 {
		fmt.Fprintf(&text, "\ngompi: the profile lacks %s, which failed or ran without GOMPI_PROFILE\n", rankset.Phrase(s.missing))
	}
	if s.dropped > 0 {
		fmt.Fprintf(&text, "\ngompi: the trace keeps each rank's first %d calls, and lacks %d later ones\n", MaxEvents, s.dropped)
	}
	return text.String()
}

func (s *Summary) callRows() []string {
	rows := []string{"call\tranks\tcount\tbytes\tmin\tmean\tmax\ton rank\timbalance"}
	for _, c := range slices.SortedFunc(maps.Values(s.calls), func(a, b *callTotal) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Name, b.Name))
	}) {
		mean := c.Time / time.Duration(c.ranks)
		rows = append(rows, fmt.Sprintf("%s\t%d\t%d\t%s\t%s\t%s\t%s\t%d\t%.2f", c.Name, c.ranks, c.Count, formatBytes(c.Bytes),
			formatTime(c.least), formatTime(mean), formatTime(c.most), c.mostRank, ratio(c.most, mean)))
	}
	return rows
}

func (s *Summary) rankRows() []string {
	ranks := slices.Clone(s.ranks)
	omitted := len(ranks) - maxRankRows
	if omitted > 0 {
		slices.SortStableFunc(ranks, byOutside)
		ranks = slices.Delete(ranks, maxRankRows/2, maxRankRows/2+omitted)
	}
	slices.SortFunc(ranks, func(a, b rankTotal) int { return a.rank - b.rank })

	rows := []string{"rank\tnode\tcompute\tlibrary\tcount\tbytes\tmost time in"}
	for _, r := range ranks {
		rows = append(rows, fmt.Sprintf("%d\t%s\t%s\t%s\t%d\t%s\t%s", r.rank, r.host, formatTime(r.outside),
			formatTime(r.inside), r.count, formatBytes(r.bytes), cmp.Or(r.longest.Name, "-")))
	}
	if omitted > 0 {
		rows = append(rows, fmt.Sprintf("(and %d ranks whose compute time lies between these)", omitted))
	}
	return rows
}

func byOutside(a, b rankTotal) int { return cmp.Compare(a.outside, b.outside) }

func align(rows []string) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprint(table, "\n  ", strings.Join(rows, "\n  "), "\n") // a Builder cannot fail
	_ = table.Flush()
	return text.String()
}

func ratio(a, b time.Duration) float64 {
	if b == 0 {
		return 1
	}
	return float64(a) / float64(b)
}

func formatTime(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return fmt.Sprintf("%.1fus", d.Seconds()*1e6)
	case d < time.Second:
		return fmt.Sprintf("%.1fms", d.Seconds()*1e3)
	}
	return fmt.Sprintf("%.2fs", d.Seconds())
}

func formatBytes(n int64) string {
	if n < 1024 {
		return fmt.Sprintf("%dB", n)
	}
	size, units := float64(n)/1024, "KMGTPE"
	for ; size >= 1024; size /= 1024 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f%ciB", size, units[0])
}
