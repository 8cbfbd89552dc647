package suite

import (
	"fmt"
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/bench/internal/report"
	"github.com/gompi-hpc/gompi/test/peermpi"
)

// patternGroups returns a layout's trials. The groups are measured one after another, with
// those last in which peers fail most, so that a failure costs a peer few of its other rows.
func patternGroups(l layout) [][]trial {
	if l.ranks > 2 {
		return [][]trial{trials([]string{"uneven-alltoallv"}, kib, 64*kib)}
	}
	groups := [][]trial{
		slices.Concat(
			trials([]string{"face-x", "face-y", "face-z"}, 128*kib),
			trials([]string{"isend-compute"}, mib),
			trials([]string{"iallreduce-compute"}, 8, mib)),
		trials([]string{"write-all"}, 4*mib),
	}
	if l.nodes == 1 {
		groups = append(groups, trials([]string{"shared-put", "shared-get", "shared-fetch-add"}, 8))
	}
	return append(groups,
		append(trials([]string{"put", "get"}, 8, mib), trial{operation: "fetch-add", bytes: 8}),
		trials([]string{"compare-swap"}, 8))
}

// patternSteps gives Open MPI 4 back its only component for windows over TCP, which Debian's settings exclude.
func (s *session) patternSteps(l layout) []command {
	steps := s.pinnedSteps(l, "traffic")
	for i, step := range steps {
		if l.nodes > 1 && step.name == peermpi.OpenMPI4().Name {
			steps[i] = step.with("OMPI_MCA_osc=pt2pt")
		}
	}
	return steps
}

// patterns measures what applications do beyond plain messages and collectives.
func (s *session) patterns() {
	count := 0
	for _, l := range []layout{sharedMemory, network, {8, 1}, {8, 4}} {
		groups := patternGroups(l)
		for i, list := range groups {
			groups[i] = s.wanted(fmt.Sprintf("patterns/%don%d", l.ranks, l.nodes), list)
		}
		groups = slices.DeleteFunc(groups, func(list []trial) bool { return len(list) == 0 })
		if len(groups) == 0 {
			continue
		}
		s.withJobs(l, s.patternSteps(l), func(jobs []*job) {
			var rows []report.Row
			for _, list := range groups {
				rows = append(rows, s.interleave(l.String(), jobs, list, pace{s.rounds(7), sampleFor(l, 10*time.Millisecond)})...)
			}
			s.Tables = append(s.Tables, s.comparison(l.String(), rows))
			count += len(rows)
		})
	}
	mean, worst := report.Overall(s.Tables...)
	s.check(fmt.Sprintf("%s: geometric mean of %d rows", s.Title, count), report.Times, mean, 0.80)
	s.check(s.Title+": worst row", report.Times, worst, 1.10)
}
