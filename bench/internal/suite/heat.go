package suite

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"

	"github.com/gompi-hpc/gompi/bench/internal/report"
)

var heatReport = regexp.MustCompile(`(on \d+ ranks, last change [^,\s]+).*\n.*communication ([0-9.]+)s`)

func (s *session) heat() {
	var rows []report.Row
	for name, l := range orderedTransports {
		for _, plate := range []struct{ cells, steps int }{{64, 30000}, {512, 3000}} {
			if !s.wants(fmt.Sprintf("heat/%s/%d", name, plate.cells)) {
				continue
			}
			row := report.Row{Name: fmt.Sprintf("%d × %[1]d cells, %s", plate.cells, l.transport())}
			steps := s.pinnedSteps(l, "heat", "-n", strconv.Itoa(plate.cells), "-steps", strconv.Itoa(plate.steps))
			reference := "" // from the Go program, which runs first and checks itself against a serial run
			row.Samples = s.takeTurns(row.Name, steps, s.rounds(7), func(_ command, output string, _ float64) (float64, error) {
				match := heatReport.FindStringSubmatch(output)
				if match == nil || match[1] != cmp.Or(reference, match[1]) {
					return 0, fmt.Errorf("wrong result: printed %.200q, not %q", output, reference)
				}
				reference = match[1]
				seconds, err := strconv.ParseFloat(match[2], 64)
				return seconds / float64(plate.steps), err
			})
			rows = append(rows, row)
		}
	}
	s.Tables = []report.Table{s.comparison("Communication per step", rows)}
	mean, worst := report.Overall(s.Tables...)
	s.check("Heat solver's communication: geometric mean", report.Times, mean, 0.85)
	s.check("Heat solver's communication: worst row", report.Times, worst, 1)
}
