package suite

import (
	"fmt"
	"time"

	"github.com/gompi-hpc/gompi/bench/internal/report"
)

// sparse compares three of gompi's own calls, for an exchange in which each rank has four partners.
func (s *session) sparse() {
	calls := []string{"AppendAlltoallSparse", "AppendAlltoall", "Alltoallv"}
	table := report.Table{Caption: "Time per exchange", Unit: report.Seconds, Columns: calls, Rivals: []string{"Alltoallv"}}
	for _, l := range []layout{{8, 1}, {8, 4}, {32, 1}, {32, 4}, {64, 4}} {
		if !s.wants(fmt.Sprintf("sparse/%don%d", l.ranks, l.nodes)) {
			continue
		}
		row := report.Row{Name: l.String(), Samples: map[string][]float64{}}
		s.withJobs(l, []command{s.goPinnedStep(l, Ours, "traffic")}, func(jobs []*job) {
			for i, measured := range s.interleave(l.String(), jobs, trials(calls, kib), pace{s.rounds(7), 15 * time.Millisecond}) {
				row.Samples[calls[i]] = measured.Samples[Ours]
			}
		})
		table.Rows = append(table.Rows, row)
	}
	s.Tables = []report.Table{table}
	mean, _ := report.Overall(table)
	s.check("Sparse exchange against `Alltoallv`: geometric mean", report.Times, mean, 0)
}
