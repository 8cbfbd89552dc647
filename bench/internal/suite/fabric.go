package suite

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/gompi-hpc/gompi/bench/internal/report"
	"github.com/gompi-hpc/gompi/test/peermpi"
)

// fabricProvider has the same upper layer as InfiniBand's verbs;ofi_rxm.
const fabricProvider = "tcp;ofi_rxm"

// fabric measures the twelve main rows over one provider of one libfabric, which is MPICH 5's.
func (s *session) fabric() {
	const bareName = "no MPI"
	mpich := peermpi.MPICH5()
	list := s.wanted(s.Name, mainTrials())
	if len(list) == 0 || s.Baseline != "" || !slices.Contains(s.Peers, mpich.Name) {
		return
	}
	for i, t := range list {
		list[i].only = func(job string) bool { return job != bareName || t.operation == "latency" }
	}
	common := []string{"FI_PROVIDER=" + fabricProvider, "LD_LIBRARY_PATH=" + filepath.Join(peermpi.CondaPrefix(mpich.Name), "lib")}
	step := func(pmi, program, variant string) command {
		return s.srun(network, pmi, s.pinned(s.Program(program, variant))...).as(variant).with(common...)
	}
	ours := step(s.PMI, "traffic-ofi", Ours).with("GOMPI_TRANSPORT=ofi")
	theirs := step(mpich.StockPMI, "traffic", mpich.Name).with("MPIR_CVAR_CH4_NETMOD=ofi")
	bare := step("none", "fabric", Plain).as(bareName)
	steps := []command{ours, theirs, bare}

	s.requireProvider(ours.with("GOMPI_DEBUG=debug"), `uses libfabric .*, provider %s on `)
	s.requireProvider(theirs.with("MPIR_CVAR_DEBUG_SUMMARY=1"), `libfabric provider: %s `)
	s.requireProvider(bare, `provider: %s\n`)
	table := report.Table{Caption: "Time per message", Unit: report.Seconds, Columns: names(steps), Rivals: []string{mpich.Name}}
	if len(s.Problems) == 0 {
		s.withJobs(network, steps, func(jobs []*job) { table.Rows = s.interleave(fabricProvider, jobs, list, s.mainPace()) })
	}
	s.Tables = append(s.Tables, table)

	mean, worst := report.Overall(table)
	s.check(fmt.Sprintf("libfabric against MPICH 5: geometric mean of %d rows", len(list)), report.Times, mean, 1.0)
	s.check("libfabric against MPICH 5: worst row", report.Times, worst, 0)
	for i, row := range table.Rows {
		if list[i].operation == "latency" {
			s.check("libfabric against no MPI: "+row.Name, report.Times, report.Ratio(row.Samples[Ours], row.Samples[bareName]), 1.15)
		}
	}
}

// requireProvider runs a step that has nothing to measure, and looks for the provider in what it prints.
func (s *session) requireProvider(c command, pattern string) {
	c.args = append([]string{"sh", "-c", `"$@" 2>&1 || :`, "sh"}, c.args...) // a step that fails says why
	out, _, err := c.output()
	if err == nil && !regexp.MustCompile(fmt.Sprintf(pattern, fabricProvider)).MatchString(out) {
		err = fmt.Errorf("does not say that it uses %s\n%s", fabricProvider, out)
	}
	if err != nil {
		s.fail(c.name, err)
	}
}
