package suite

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/bench/internal/report"
)

// cliffLimit is the largest step between neighbouring sizes that is not a cliff.
const cliffLimit = 1.5

// sweepSizes returns 1 B to 64 MiB: four sizes in each doubling where protocols change, then two.
func sweepSizes() []int {
	var sizes []int
	for size := 1; size <= 64*mib; {
		sizes = append(sizes, size)
		octave := 1 << (bits.Len(uint(size)) - 1)
		if size < mib {
			size += max(1, octave/4)
		} else {
			size += octave / 2
		}
	}
	return sizes
}

// step returns how far the time of a larger message lies outside what a smaller one predicts: no faster, and no
// slower than in proportion to its size. 1 means within that range.
func step(smaller, larger report.Row) *report.Estimate {
	e := report.Ratio(larger.Samples[Ours], smaller.Samples[Ours])
	if e == nil {
		return nil
	}
	growth := float64(larger.Bytes) / float64(smaller.Bytes)
	if e.Value < 1 {
		return &report.Estimate{Value: 1 / e.Value, Low: max(1, 1/e.High), High: 1 / e.Low}
	}
	return &report.Estimate{Value: max(1, e.Value/growth), Low: max(1, e.Low/growth), High: max(1, e.High/growth)}
}

// steepest returns the indexes of the rows after which the n largest steps come, or nil if a row was not measured.
func steepest(rows []report.Row, n int) []int {
	var order []int
	for i := range len(rows) - 1 {
		if step(rows[i], rows[i+1]) == nil {
			return nil
		}
		order = append(order, i)
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Compare(step(rows[b], rows[b+1]).Value, step(rows[a], rows[a+1]).Value)
	})
	return order[:min(n, len(order))]
}

func (s *session) sweep() {
	for name, l := range orderedTransports {
		latency := s.wanted("sweep/"+name, trials([]string{"latency"}, sweepSizes()...))
		stream := s.wanted("sweep/"+name, trials([]string{"stream"}, sweepSizes()...))
		if len(latency)+len(stream) == 0 {
			continue
		}
		s.withJobs(l, s.pinnedSteps(l, "traffic"), func(jobs []*job) {
			s.sweepOne(jobs, latency, "One-way latency, "+l.transport(), report.Plot{File: "latency-" + name + ".svg"})
			s.sweepOne(jobs, stream, "Streaming bandwidth, "+l.transport(), report.Plot{File: "bandwidth-" + name + ".svg", Bandwidth: true})
		})
	}
}

func orderedTransports(yield func(string, layout) bool) {
	if yield("shm", sharedMemory) {
		yield("tcp", network)
	}
}

func (s *session) sweepOne(jobs []*job, list []trial, caption string, plot report.Plot) {
	if len(list) == 0 {
		return
	}
	for i, t := range list {
		// To save time the peers run only powers of two, and of four where a sample is long.
		zeros := bits.TrailingZeros(uint(t.bytes))
		if shared := t.bytes == 1<<zeros && (t.bytes < mib || zeros%2 == 0); !shared && s.Rows == nil {
			list[i].only = func(job string) bool { return job == Ours }
		}
	}
	rows := s.interleave(caption, jobs, list, pace{s.rounds(3), 3 * time.Millisecond})
	table := s.comparison(caption, rows)
	table.Plot = &plot
	s.Tables = append(s.Tables, table)

	// Among so many short samples noise alone makes some steps, so the steepest are measured again, with care.
	var suspects []trial
	for _, i := range steepest(rows, 4) {
		suspects = append(suspects, list[i], list[i+1])
	}
	ours := slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return j.name != Ours })
	again := s.interleave(caption+", steepest steps", ours, suspects, pace{s.rounds(7), 10 * time.Millisecond})
	name := caption + ": steepest step"
	var worst *report.Estimate
	for pair := range slices.Chunk(again, 2) {
		if e := step(pair[0], pair[1]); e != nil && (worst == nil || e.Value > worst.Value) {
			worst = e
			name = fmt.Sprintf("%s: steepest step, %s to %s", caption, report.Size(pair[0].Bytes), report.Size(pair[1].Bytes))
		}
	}
	s.check(name, report.Times, worst, cliffLimit)
}
