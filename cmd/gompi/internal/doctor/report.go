package doctor

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/gompi-hpc/gompi/internal/hostlist"
)

// format is the version of the JSON form. Fields may be added within a version.
const format = 1

// The checks that a Problem can come from.
const (
	checkSlurm    = "slurm"
	checkInstall  = "install"
	checkPlugin   = "plugin"
	checkVersion  = "version"
	checkSettings = "settings"
	checkLimits   = "limits"
	checkNetwork  = "network"
	checkProgram  = "program"
	checkJob      = "job"
)

// Report is the doctor's findings.
type Report struct {
	Format int     `json:"format"`
	OK     bool    `json:"ok"`
	Host   Host    `json:"host"` // where the doctor ran
	Nodes  []*Host `json:"nodes"`
}

// Host is the findings for one host.
type Host struct {
	Name    string   `json:"name"`
	Gompi   string   `json:"gompi,omitempty"`
	Slurm   string   `json:"slurm,omitempty"`
	Program *Program `json:"program,omitempty"`
	// Tested says that the host ran its rank of the test job with the right result.
	Tested bool `json:"tested"`
	// Latency is one way, to the next node of the test job.
	Latency  float64   `json:"latency_microseconds,omitempty"`
	Problems []Problem `json:"problems,omitempty"`

	unfit bool // a job here would fail or wedge the node
}

// Problem is one thing that is wrong.
type Problem struct {
	Check  string `json:"check"`
	What   string `json:"what"`
	Remedy string `json:"remedy"`
}

// add records a problem that keeps the host out of the test job.
func (h *Host) add(check, what, remedy string) {
	h.warn(check, what, remedy)
	h.unfit = true
}

// warn records a problem with which the test job can still run.
func (h *Host) warn(check, what, remedy string) {
	h.Problems = append(h.Problems, Problem{check, what, remedy})
}

func (h *Host) unfitForJob() bool { return h.unfit }

func (r *Report) hosts() []*Host { return append([]*Host{&r.Host}, r.Nodes...) }

// WriteText writes a table of the hosts, then each problem once with the hosts that have it.
func (r *Report) WriteText(w io.Writer) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "HOST\tGOMPI\tSLURM\tLATENCY\tVERDICT")
	var problems []Problem
	sufferers := map[Problem][]string{}
	for _, h := range r.hosts() {
		name, latency := h.Name, "-"
		if h == &r.Host {
			name += " (here)"
		}
		if h.Latency > 0 {
			latency = fmt.Sprintf("%.1f µs", h.Latency)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", name, cmp.Or(h.Gompi, "-"), cmp.Or(h.Slurm, "-"), latency, h.verdict(h != &r.Host))
		for _, p := range h.Problems {
			if sufferers[p] == nil {
				problems = append(problems, p)
			}
			if !slices.Contains(sufferers[p], h.Name) {
				sufferers[p] = append(sufferers[p], h.Name)
			}
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if p := r.Host.Program; p != nil && p.MPI != "" {
		fmt.Fprintf(&text, "\n%s uses %s\n", p.Path, p.describe())
	}
	for _, p := range problems {
		fmt.Fprintf(&text, "\n%s: %s\n  remedy: %s\n", hostlist.Compress(sufferers[p]), p.What, p.Remedy)
	}
	if r.OK {
		text.WriteString("\nno problems found\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func (h *Host) verdict(isNode bool) string {
	var checks []string
	for _, p := range h.Problems {
		checks = append(checks, p.Check)
	}
	switch {
	case checks != nil:
		return "problem: " + strings.Join(slices.Compact(checks), ", ")
	case isNode && !h.Tested:
		return "ok, but no test job ran"
	}
	return "ok"
}
