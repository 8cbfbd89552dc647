package suite

import (
	"errors"
	"regexp"
	"slices"
	"strconv"

	"github.com/gompi-hpc/gompi/bench/internal/report"
)

const fewMessages, manyMessages = "20,000", "200,000"

var growthResult = regexp.MustCompile(`(?m)^BenchmarkGrowth/(\S+?)(?:-\d+)?\s+\d+\s+(\S+) cpu-ms/20000\s+(\S+) cpu-ms/200000\s`)

// matching runs the library's own benchmark of how the cost of a queue of messages grows with its length.
func (s *session) matching() {
	table := report.Table{Caption: "CPU time", Unit: report.Seconds, Columns: []string{manyMessages, fewMessages}, Rivals: []string{fewMessages}}
	benchmark := command{args: append([]string{s.Program("matching", Ours)}, goBenchmark("BenchmarkGrowth")...)}
	rounds := s.rounds(3)
	for round := range rounds {
		s.logf("round %d of %d", round+1, rounds)
		output, _, err := benchmark.output()
		if err == nil {
			table.Rows, err = addGrowth(table.Rows, output)
		}
		if err != nil {
			s.fail("the benchmark", err)
			break
		}
	}
	s.Tables = []report.Table{table}
	_, worst := report.Overall(table)
	s.check("CPU time of 200,000 messages against 20,000: worst row", report.Times, worst, 15)
}

// addGrowth adds the samples of one run of the benchmark to rows.
func addGrowth(rows []report.Row, output string) ([]report.Row, error) {
	matches := growthResult.FindAllStringSubmatch(output, -1)
	if len(matches) == 0 {
		return rows, errors.New("it reported nothing")
	}
	for _, match := range matches {
		at := slices.IndexFunc(rows, func(r report.Row) bool { return r.Name == match[1] })
		if at < 0 {
			at = len(rows)
			rows = append(rows, report.Row{Name: match[1], Samples: map[string][]float64{}})
		}
		for i, column := range []string{fewMessages, manyMessages} {
			milliseconds, err := strconv.ParseFloat(match[2+i], 64)
			if err != nil {
				return rows, err
			}
			rows[at].Samples[column] = append(rows[at].Samples[column], milliseconds/1e3)
		}
	}
	return rows, nil
}
