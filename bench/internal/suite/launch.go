package suite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/bench/internal/report"
	"github.com/gompi-hpc/gompi/test/peermpi"
)

// A reading takes a figure from a finished program's output and duration, or says why the output is wrong.
type reading func(c command, output string, seconds float64) (float64, error)

// takeTurns runs each command once a round, and returns its readings by name. One that fails has none.
func (s *session) takeTurns(what string, commands []command, rounds int, read reading) map[string][]float64 {
	samples, failed := map[string][]float64{}, map[string]bool{}
	for round := range rounds {
		if rounds <= 20 || round%20 == 0 {
			s.logf("%s: round %d of %d", what, round+1, rounds)
		}
		for turn := range commands {
			c := commands[(turn+round)%len(commands)]
			if failed[c.name] {
				continue
			}
			output, figure, err := c.output()
			if err == nil {
				figure, err = read(c, output, figure)
			}
			samples[c.name] = append(samples[c.name], figure)
			if err != nil {
				s.fail(c.name, err)
				failed[c.name] = true
				delete(samples, c.name)
			}
		}
	}
	return samples
}

const (
	emptyStep    = "`/bin/true`, `--mpi=none`"
	idleStep     = "Go with no MPI, `--mpi=none`"
	togetherStep = "Go with no MPI, all alive together"
)

// timeRings adds a table of how long whole runs of the ring program take.
func (s *session) timeRings(l layout, commands []command, rounds int) map[string][]float64 {
	samples := s.takeTurns(l.String(), commands, rounds, func(c command, output string, seconds float64) (float64, error) {
		want := fmt.Sprintf("%d ranks, sum %d\n", l.ranks, l.ranks*(l.ranks-1)/2)
		if !slices.Contains([]string{emptyStep, idleStep, togetherStep}, c.name) && !strings.Contains(output, want) {
			return 0, fmt.Errorf("wrong result: printed %.80q, not %q", output, want)
		}
		return seconds, nil
	})
	const column = "time"
	table := report.Table{Caption: l.String(), Unit: report.Seconds, Columns: []string{column}}
	for _, c := range commands {
		table.Rows = append(table.Rows, report.Row{Name: c.name, Samples: map[string][]float64{column: samples[c.name]}})
	}
	s.Tables = append(s.Tables, table)
	return samples
}

func (s *session) emptyStep(l layout) command { return s.srun(l, "none", "/bin/true").as(emptyStep) }

func (s *session) idleStep(l layout) command {
	return s.srun(l, "none", s.Program("idle", Ours)).as(idleStep)
}

func (s *session) goRing(l layout) command {
	return s.srun(l, s.PMI, s.Program("ring", Ours)).as("Go, `--mpi=" + s.PMI + "`")
}

func (s *session) peerRing(p peermpi.Peer, l layout, pmi string) command {
	return s.peerStep(p, l, pmi, s.Program("ring", p.Name)).as(p.Name + ", `--mpi=" + pmi + "`")
}

func (s *session) launch() {
	l, openMPI := layout{64, 4}, peermpi.OpenMPI4()
	if s.Baseline != "" {
		s.compareSteps(l, s.rounds(61))
		return
	}
	empty, ours := s.emptyStep(l), s.goRing(l)
	stock, hosted := s.peerRing(openMPI, l, "pmix"), s.peerRing(openMPI, l, "gompi")
	idle := s.idleStep(l)
	commands := []command{empty, idle, ours}
	if slices.Contains(s.Peers, openMPI.Name) {
		commands = append(commands, stock, hosted)
	}
	t := s.timeRings(l, commands, s.rounds(21))
	s.check("Step of 64 Go ranks against `/bin/true`", report.Times, report.Ratio(t[ours.name], t[empty.name]), 1.4)
	s.check("Step of 64 Go ranks against Open MPI 4 under `--mpi=pmix`", report.Times, report.Ratio(t[ours.name], t[stock.name]), 0.15)
	s.check("Step of 64 Go programs that do nothing against Open MPI 4", report.Times, report.Ratio(t[idle.name], t[stock.name]), 0)
	s.check("Open MPI 4 under `--mpi=gompi` against `--mpi=pmix`", report.Times, report.Ratio(t[hosted.name], t[stock.name]), 0.97)
}

func (s *session) fabricProbe() {
	l := layout{4, 4}
	var commands []command
	for _, p := range s.peers {
		if p.Family == peermpi.OpenMPI {
			usual := s.peerRing(p, l, "gompi")
			commands = append(commands, usual, usual.with("GOMPI_SKIP_FABRIC_PROBE=true").as(p.Name+", probe skipped"))
		}
	}
	t := s.timeRings(l, commands, s.rounds(3))
	for pair := range slices.Chunk(commands, 2) {
		s.check("Step of "+pair[1].name+", against the default", report.Times, report.Ratio(t[pair[1].name], t[pair[0].name]), 0)
	}
}

func (s *session) dvm() {
	layouts, count := []layout{{4, 1}, {4, 4}}, s.rounds(200)
	if s.Baseline != "" {
		s.compareDVMs(layouts, count)
		return
	}
	s.mustRun(command{name: "gompi dvm start", args: []string{"gompi", "dvm", "start"}})
	defer s.mustRun(command{name: "gompi dvm stop", args: []string{"gompi", "dvm", "stop"}})
	for _, l := range layouts {
		steps := s.goRing(l).with("GOMAXPROCS=1").as("`srun`") // the DVM sets this for its ranks
		jobs := command{name: "`gompi dvm run`", args: []string{
			"gompi", "dvm", "run", "-n", fmt.Sprint(l.ranks), "--ppn", fmt.Sprint(l.ranks / l.nodes), s.Program("ring", Ours),
		}}
		t := s.timeRings(l, []command{jobs, steps}, count)
		ratio := report.Ratio(t[jobs.name], t[steps.name]).About(sum(t[jobs.name]) / sum(t[steps.name]))
		s.check(fmt.Sprintf("%d jobs of %v: the DVM against `srun`", count, l), report.Times, ratio, 0.2)
	}
}

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

func (s *session) manyRanks() {
	l := layout{1024, 16}
	empty, idle, ours := s.emptyStep(l), s.idleStep(l), s.goRing(l)
	together := s.srun(l, "none", s.Program("together", Ours)).as(togetherStep)
	t := s.timeRings(l, []command{empty, idle, together, ours}, s.rounds(3))
	s.check("Step of 1,024 Go ranks against `/bin/true`", report.Times, report.Ratio(t[ours.name], t[empty.name]), 2.0)
	s.check("Step of 1,024 Go programs that do nothing against `/bin/true`", report.Times, report.Ratio(t[idle.name], t[empty.name]), 0)
	s.check("Step of 1,024 such programs that stay until the last has started", report.Times, report.Ratio(t[together.name], t[empty.name]), 0)
}
