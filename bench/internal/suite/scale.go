package suite

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi-hpc/gompi/bench/internal/report"
)

var scaleResult = regexp.MustCompile(`(?m)^Benchmark\w+/(?:nodes|ranks)=(\d+)\S*\s+\d+\s+(.*)$`)

// goBenchmark returns the arguments with which a test binary runs one benchmark once.
func goBenchmark(name string) []string {
	return []string{"-test.run=^$", "-test.bench=^" + name + "$", "-test.benchtime=1x"}
}

// simulate runs one of a program's simulations, which is a Go benchmark, and lists the metrics that it reports.
func (s *session) simulate(program, benchmark string) report.Table {
	output, _, err := command{args: append([]string{s.Program(program, Ours)}, goBenchmark(benchmark)...)}.output()
	table := scaleTable(output)
	if err == nil && len(table.Rows) == 0 {
		err = errors.New("it reported nothing")
	}
	if err != nil {
		s.fail("the simulation", err)
	}
	return table
}

func (s *session) scale() {
	s.logf("simulating")
	table, mpich := s.simulate("scale", "BenchmarkScale"), s.simulate("scale", "BenchmarkPMIBarrier")
	mpich.Caption = "Simulated nodes of MPICH"
	block, cyclic := s.simulate("ranks", "BenchmarkBlockLayout"), s.simulate("ranks", "BenchmarkCyclicLayout")
	block.Caption, cyclic.Caption = "Simulated ranks, in blocks", "Simulated ranks, cyclic"
	s.Tables = []report.Table{table, mpich, block, cyclic}
	s.checkGrowth(table, "bytes/node", "heap-bytes/node")
	s.checkGrowth(block, "heap-bytes/rank", "ns/Dup")
}

func (s *session) checkGrowth(table report.Table, metrics ...string) {
	for _, metric := range metrics {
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
