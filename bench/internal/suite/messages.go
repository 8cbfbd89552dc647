package suite

import (
	"fmt"
	"time"

	"github.com/gompi-hpc/gompi/bench/internal/report"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

func mainTrials() []trial {
	return trials([]string{"latency", "stream", "allreduce"}, 8, 4*kib, 64*kib, 4*mib)
}

func (s *session) mainPace() pace { return pace{s.rounds(9), 15 * time.Millisecond} }

// messages measures the twelve main rows over one transport, beside the machine's limits.
func (s *session) messages(l layout, worstLimit float64) {
	const bareName = "no MPI"
	list := s.wanted(s.Name, mainTrials())
	if len(list) == 0 {
		return
	}
	for i, t := range list {
		bareCan := t.operation == "stream" || t.operation == "latency" && (l == network || t.bytes == 8)
		list[i].only = func(job string) bool { return job != bareName || bareCan }
	}
	bare := []string{s.Program("bare", Plain), "shm"}
	if l == network {
		bare = []string{bare[0], "tcp", s.nodes[0]}
	}
	steps := append(s.pinnedSteps(l, "traffic"), s.srun(l, "none", s.pinned(bare...)...).as(bareName))
	s.withJobs(l, steps, func(jobs []*job) {
		table := s.comparison("Time per message", s.interleave(l.transport(), jobs, list, s.mainPace()))
		table.Columns = names(steps)
		s.Tables = append(s.Tables, table)
	})
	mean, worst := report.Overall(s.Tables...)
	s.check(fmt.Sprintf("%s: geometric mean of %d rows", s.Title, len(list)), report.Times, mean, 0.55)
	s.check(s.Title+": worst row", report.Times, worst, worstLimit)
	if l == sharedMemory && len(s.Tables) > 0 && list[0].name() == "latency 8 B" {
		samples := s.Tables[0].Rows[0].Samples
		s.check(s.Title+": latency 8 B against no MPI", report.Times, report.Ratio(samples[Ours], samples[bareName]), 2)
	}
}

// delay measures how long nonblocking sends take to arrive while their sender computes.
func (s *session) delay() {
	limits := map[string]float64{"isend": 100e-6, "burst": 500e-6}
	for name, l := range orderedTransports {
		list := s.wanted("delay/"+name, trials([]string{"isend", "burst"}, 8))
		if len(list) == 0 {
			continue
		}
		s.withJobs(l, s.pinnedSteps(l, "traffic"), func(jobs []*job) {
			rows := s.interleave(l.transport(), jobs, list, pace{rounds: s.rounds(31), sample: time.Nanosecond}) // one iteration each
			s.Tables = append(s.Tables, s.comparison("Delay, "+l.transport(), rows))
			for i, row := range rows {
				figure := fmt.Sprintf("Delay while the sender computes, %s: %s", l.transport(), row.Name)
				s.check(figure, report.Seconds, report.Summarize(row.Samples[Ours]), limits[list[i].operation])
				s.Checks[len(s.Checks)-1].InTable = true
			}
		})
	}
}

// sampleFor is longer for ranks that share a CPU, which take up to 8 ms to settle after they have slept.
// That would pass for the operation's own time, if it filled the quarter of a sample on which calibrate decides.
func sampleFor(l layout, usual time.Duration) time.Duration {
	if l.ranks > 2 {
		return 45 * time.Millisecond
	}
	return usual
}

func (s *session) collectives() {
	for _, l := range []layout{sharedMemory, network, {8, 1}, {8, 4}, {32, 1}, {32, 4}} {
		list := append(trials([]string{"barrier"}, 0), trials([]string{"bcast", "allgather", "alltoall", "allreduce"}, 8, 64*kib)...)
		list = s.wanted(fmt.Sprintf("coll/%don%d", l.ranks, l.nodes), list)
		if len(list) == 0 {
			continue
		}
		s.withJobs(l, s.pinnedSteps(l, "traffic"), func(jobs []*job) {
			rows := s.interleave(l.String(), jobs, list, pace{s.rounds(5), sampleFor(l, 15*time.Millisecond)})
			s.Tables = append(s.Tables, s.comparison(l.String(), rows))
		})
	}
	mean, worst := report.Overall(s.Tables...)
	s.check("Collectives: geometric mean", report.Times, mean, 0.70)
	s.check("Collectives: worst row", report.Times, worst, 1.10)
	for _, t := range s.Tables {
		mean, _ := report.Overall(t)
		s.check("Collectives: "+t.Caption, report.Times, mean, 0)
	}
}

func (s *session) kernels() {
	var operations []string
	for _, operator := range []string{"sum", "min", "max"} {
		for _, element := range []string{"float64", "float32", "int64", "int32"} {
			operations = append(operations, operator+"-"+element)
		}
	}
	pinned := func(variant string, args ...string) command {
		return command{name: variant, args: append([]string{"taskset", "-c", fmt.Sprint(s.cpus[0]), s.Program("kernels", variant)}, args...)}
	}
	programs := []command{pinned(Ours, goBenchmark("BenchmarkOnRequest")...), pinned(Plain)}
	s.withJobs(layout{1, 1}, programs, func(jobs []*job) {
		rows := s.interleave("kernels", jobs, s.wanted(s.Name, trials(operations, 4*kib, 64*kib)), pace{s.rounds(31), time.Millisecond})
		// The other program has just evicted these operands, and the shared cache takes many passes to give them back.
		rows = append(rows, s.interleave("kernels", jobs, s.wanted(s.Name, trials(operations, 4*mib)), pace{s.rounds(15), 25 * time.Millisecond})...)
		s.Tables = []report.Table{{Caption: "Time per call", Unit: report.Seconds, Columns: names(programs), Rivals: []string{Plain}, Rows: rows}}
	})
	mean, worst := report.Overall(s.Tables...)
	s.check("Reduction kernels against C: geometric mean", report.Times, mean, 1.2)
	s.check("Reduction kernels against C: worst row", report.Times, worst, 1.2)
}
