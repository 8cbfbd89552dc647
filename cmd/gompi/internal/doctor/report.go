package doctor

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/gompi-hpc/gompi/cmd/internal/fabric"
	"github.com/gompi-hpc/gompi/internal/job/hostlist"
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
	checkPerf     = "perf"
	checkPtrace   = "ptrace"
	checkFabric   = "fabric"
)

// Report is the doctor's findings.
type Report struct {
	Format int     `json:"format"`
	OK     bool    `json:"ok"`
	Host   Host    `json:"host"` // where the doctor ran
	Nodes  []*Host `json:"nodes"`
	// Unchecked has the nodes of which the report says nothing, good or bad.
	Unchecked []Unchecked `json:"unchecked,omitempty"`
}

// Unchecked says why a node was not checked.
type Unchecked struct {
	Name   string `json:"name"`
	What   string `json:"what"`
	Remedy string `json:"remedy"`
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
	Latency float64 `json:"latency_microseconds,omitempty"`
	// LockedMemory is the limit of a job's rank in bytes, or -1 for none.
	LockedMemory *int64 `json:"locked_memory_bytes,omitempty"`
	// Libfabric is there if it was loaded, or should have been.
	Libfabric *fabric.Survey `json:"libfabric,omitempty"`
	Links     *Links         `json:"links,omitempty"`
	Problems  []Problem      `json:"problems,omitempty"`
	// Notes say what jobs must do without. They leave the report OK.
	Notes []Problem `json:"notes,omitempty"`

	unfit              bool // a job here would fail, or leave the node unusable
	canSkipFabricProbe bool
	asksForFabric      bool
}

// Problem is one thing that is wrong.
type Problem struct {
	Check  string `json:"check"`
	What   string `json:"what"`
	Remedy string `json:"remedy"`
}

// fail records a problem that keeps the host out of the test job.
func (h *Host) fail(check, what, remedy string) {
	h.warn(check, what, remedy)
	h.unfit = true
}

// warn records a problem with which the test job can still run.
func (h *Host) warn(check, what, remedy string) {
	h.Problems = appendOnce(h.Problems, Problem{check, what, remedy})
}

func (h *Host) note(check, what, remedy string) {
	h.Notes = appendOnce(h.Notes, Problem{check, what, remedy})
}

// appendOnce allows for a node that is in several of the doctor's jobs.
func appendOnce(findings []Problem, p Problem) []Problem {
	if slices.Contains(findings, p) {
		return findings
	}
	return append(findings, p)
}

func (h *Host) unfitForJob() bool { return h.unfit }

func (h *Host) hasProblem(check string) bool {
	return slices.ContainsFunc(h.Problems, func(p Problem) bool { return p.Check == check })
}

func (r *Report) hosts() []*Host { return append([]*Host{&r.Host}, r.Nodes...) }

func (r *Report) conclude() {
	r.OK = !slices.ContainsFunc(r.hosts(), func(h *Host) bool { return len(h.Problems) > 0 })
}

// WriteText writes tables of the hosts, then each finding once with the hosts that have it.
func (r *Report) WriteText(w io.Writer) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "HOST\tGOMPI\tSLURM\tLATENCY\tVERDICT")
	for _, h := range r.hosts() {
		name, latency := h.Name, "-"
		if h == &r.Host {
			name += " (here)"
		}
		if h.Latency > 0 {
			latency = fmt.Sprintf("%.1f µs", h.Latency)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", name, cmp.Or(h.Gompi, "-"), cmp.Or(h.Slurm, "-"), latency, h.verdict(h != &r.Host))
	}
	writeProviders(table, r.Nodes)
	writeLinks(table, r.Nodes)
	if err := table.Flush(); err != nil {
		return err
	}
	if p := r.Host.Program; p != nil && p.MPI != "" {
		fmt.Fprintf(&text, "\n%s uses %s\n", p.Path, p.describe())
	}
	writeFindings(&text, "", r.hosts(), problemsOf)
	writeFindings(&text, "note: ", r.hosts(), func(h *Host) []Problem { return h.Notes })
	skipped := r.skipped()
	writeFindings(&text, "not checked: ", skipped, problemsOf)
	if r.OK && len(skipped) == 0 {
		text.WriteString("\nno problems found\n")
	} else if r.OK {
		fmt.Fprintf(&text, "\npassed: %s; not checked: %s\n", hostlist.Compress(names(r.Nodes)), hostlist.Compress(names(skipped)))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func problemsOf(h *Host) []Problem { return h.Problems }

// skipped returns the unchecked nodes that are not in the table, each with the reason as its problem.
func (r *Report) skipped() (nodes []*Host) {
	inTable := names(r.Nodes)
	for _, u := range r.Unchecked {
		if !slices.Contains(inTable, u.Name) {
			nodes = append(nodes, &Host{Name: u.Name, Problems: []Problem{{checkSlurm, u.What, u.Remedy}}})
		}
	}
	return nodes
}

func writeFindings(text *strings.Builder, label string, hosts []*Host, findingsOf func(*Host) []Problem) {
	var findings []Problem
	hostsWith := map[Problem][]string{}
	for _, h := range hosts {
		for _, p := range findingsOf(h) {
			if hostsWith[p] == nil {
				findings = append(findings, p)
			}
			if !slices.Contains(hostsWith[p], h.Name) {
				hostsWith[p] = append(hostsWith[p], h.Name)
			}
		}
	}
	for _, p := range findings {
		fmt.Fprintf(text, "\n%s%s: %s\n  remedy: %s\n", label, hostlist.Compress(hostsWith[p]), p.What, p.Remedy)
	}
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
