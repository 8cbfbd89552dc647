// Package suite takes the benchmark's measurements. It runs as an ordinary user inside a Slurm allocation, and
// starts every program as a step of it.
//
// For message rows, each library's job is started once and sleeps between commands, so the libraries take turns
// many times a second and a noisy machine treats them alike. A program that fails, hangs or gives a wrong result
// is recorded as a problem and left out of the remaining rounds.
//
// It builds nothing and makes no cluster.
package suite

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/bench/internal/report"
	"github.com/gompi-hpc/gompi/test/peermpi"
)

// Section is one selectable part of the benchmark.
type Section struct {
	Name, Title string
	Nodes       int      // how many it needs
	Programs    []string // what it needs built
	run         func(*session)
}

// Sections lists the parts in the order in which they run.
var Sections = []Section{
	{"shm", "Shared memory", 1, []string{"traffic", "bare"}, func(s *session) { s.messages(sharedMemory, 0.9) }},
	{"tcp", "TCP between nodes", 2, []string{"traffic", "bare"}, func(s *session) { s.messages(network, 1.0) }},
	{"ofi", "libfabric between nodes", 2, []string{"traffic", "traffic-ofi", "fabric"}, (*session).fabric},
	{"delay", "Delay of nonblocking sends", 2, []string{"traffic"}, (*session).delay},
	{"sweep", "All sizes", 2, []string{"traffic"}, (*session).sweep},
	{"coll", "Collectives", 4, []string{"traffic", "yield"}, (*session).collectives},
	{"sparse", "Sparse exchange", 4, []string{"traffic"}, (*session).sparse},
	{"patterns", "Application patterns", 4, []string{"traffic", "yield"}, (*session).patterns},
	{"matching", "Long queues of messages", 1, []string{"matching"}, (*session).matching},
	{"kernels", "Reduction kernels", 1, []string{"kernels"}, (*session).kernels},
	{"heat", "Heat solver", 2, []string{"heat"}, (*session).heat},
	{"libmpi", "C programs", 4, []string{"traffic", "ring", "computing", "yield"}, (*session).libmpi},
	{"launch", "Whole steps", 4, []string{"ring", "idle"}, (*session).launch},
	{"probe", "Skipping the fabric probe", 4, []string{"ring"}, (*session).fabricProbe},
	{"dvm", "Many short jobs", 4, []string{"ring"}, (*session).dvm},
	{"memory", "Memory", 2, []string{"traffic"}, (*session).memory},
	{"blocked", "A blocked rank", 2, []string{"traffic"}, (*session).blocked},
	{"watch", "Watching another MPI for stalls", 1, []string{"watched"}, (*session).watch},
	{"ranks", "1,024 real ranks", 16, []string{"ring", "idle", "together"}, (*session).manyRanks},
	{"scale", "Simulated scale", 1, []string{"scale", "ranks"}, (*session).scale},
}

// Ours is the name of gompi's column, and of its programs' variant.
const Ours = "gompi"

// Baseline is the variant and the column of another checkout of gompi.
const Baseline = "baseline"

// Plain is the variant of a C program that uses no MPI.
const Plain = "c"

// Options select and shorten measurements.
type Options struct {
	Dir      string   // holds the programs
	Sections []string // by name
	Peers    []string // by name; each must have been built
	Baseline string   // another checkout, which is then the only rival
	Rows     *regexp.Regexp
	Rounds   int    // 0 for each section's own number
	PMI      string // the value of srun --mpi for Go ranks
}

// Program returns the path of a program as built for a variant: Ours, Baseline, Plain or a peer's name.
func (o Options) Program(name, variant string) string {
	return filepath.Join(o.Dir, name+"."+variant)
}

// A session is one section while it runs.
type session struct {
	Options
	report.Section
	peers    []peermpi.Peer
	nodes    []string
	cpus     [2]int // every rank runs on one of these
	progress io.Writer
	started  time.Time
	mu       sync.Mutex // guards Problems and progress while jobs start together
}

// Run measures the selected sections, and hands each to done.
func Run(o Options, progress io.Writer, done func(report.Section) error) error {
	out, err := exec.Command("scontrol", "show", "hostnames").Output()
	if err != nil {
		return fmt.Errorf("listing the allocation's nodes: %w", err)
	}
	cpus, err := firstTwoCPUs()
	if err != nil {
		return err
	}
	started := time.Now()
	for _, section := range o.Selected() {
		s := &session{Options: o, peers: o.SelectedPeers(), nodes: strings.Fields(string(out)), cpus: cpus, progress: progress, started: started}
		s.Name, s.Title = section.Name, section.Title
		section.run(s)
		fmt.Fprintf(progress, "\n%s\n\n%s\n", s.Title, s.Text(o.Rows != nil))
		if err := done(s.Section); err != nil {
			return err
		}
	}
	return nil
}

// Selected returns the sections to run.
func (o Options) Selected() []Section {
	return named(Sections, o.Sections, func(s Section) string { return s.Name })
}

// SelectedPeers returns the libraries to compare with.
func (o Options) SelectedPeers() []peermpi.Peer {
	return named(peermpi.All(), o.Peers, func(p peermpi.Peer) string { return p.Name })
}

func named[T any](all []T, names []string, name func(T) string) []T {
	return slices.DeleteFunc(slices.Clone(all), func(v T) bool { return !slices.Contains(names, name(v)) })
}

func firstTwoCPUs() (cpus [2]int, err error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return cpus, err
	}
	if allowed.Count() < len(cpus) {
		return cpus, errors.New("the benchmark needs two CPUs")
	}
	for cpu, found := 0, 0; found < len(cpus); cpu++ {
		if allowed.IsSet(cpu) {
			cpus[found] = cpu
			found++
		}
	}
	return cpus, nil
}

func (s *session) rounds(usual int) int { return cmp.Or(s.Rounds, usual) }

func (s *session) wants(row string) bool { return s.Rows == nil || s.Rows.MatchString(row) }

func (s *session) logf(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(s.progress, "[%4.0f s] %s: %s\n", time.Since(s.started).Seconds(), s.Name, fmt.Sprintf(format, args...))
}

// fail records that a program could not be measured.
func (s *session) fail(who string, err error) {
	s.logf("%s: %v", who, err)
	firstLine, _, _ := strings.Cut(err.Error(), "\n")
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Problems = append(s.Problems, who+": "+firstLine)
}

// mustRun runs a command that is not measured.
func (s *session) mustRun(c command) {
	if _, _, err := c.output(); err != nil {
		s.fail(c.name, err)
	}
}

func (s *session) check(name string, unit report.Unit, e *report.Estimate, limit float64) {
	if s.Baseline != "" {
		limit = 0 // targets are set against the other MPIs
	}
	s.Checks = append(s.Checks, report.Check{Name: name, Unit: unit, Estimate: e, Limit: limit})
}
