package suite

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi-hpc/gompi/bench/internal/report"
)

var scaleResult = regexp.MustCompile(`(?m)^BenchmarkScale/nodes=(\d+)\S*\s+\d+\s+(.*)$`)

// scale runs the server's simulation, which is a Go benchmark, and lists the metrics that it reports.
func (s *session) scale() {
	s.logf("simulating")
	output, _, err := command{args: []string{s.Program("scale", Ours), "-test.run=^$", "-test.bench=^BenchmarkScale$", "-test.benchtime=1x"}}.output()
	table := scaleTable(output)
	if err == nil && len(table.Rows) == 0 {
		err = errors.New("it reported nothing")
	}
	if err != nil {
		s.fail("the simulation", err)
	}
	s.Tables = []report.Table{table}
	for _, metric := range []string{"bytes/node", "heap-bytes/node"} {
		var growth *report.Estimate
		if n := len(table.Rows); n > 1 {
			growth = report.Ratio(table.Rows[n-1].Samples[metric], table.Rows[0].Samples[metric])
		}
		s.check("Simulated "+metric+", largest job against smallest", report.Times, growth, 0)
	}
}

func scaleTable(output string) report.Table {
	table := report.Table{Caption: "Simulated nodes", Unit: report.Count}
	for _, match := range scaleResult.FindAllStringSubmatch(output, -1) {
		row := report.Row{Name: match[1], Samples: map[string][]float64{}}
		for pair := range slices.Chunk(strings.Fields(match[2]), 2) {
			value, err := strconv.ParseFloat(pair[0], 64)
			metric := pair[len(pair)-1]
			if err != nil || metric == "ns/op" { // one process's time says nothing of a cluster's
				continue
			}
			if !slices.Contains(table.Columns, metric) {
				table.Columns = append(table.Columns, metric)
			}
			row.Samples[metric] = []float64{value}
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}
