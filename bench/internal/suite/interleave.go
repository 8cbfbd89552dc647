package suite

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/bench/internal/report"
	"github.com/gompi-hpc/gompi/test/benchproto"
)

// A trial is one row: an operation at a size.
type trial struct {
	operation string
	bytes     int
	// only, if set, says which jobs take part.
	only func(job string) bool
}

func (t trial) name() string {
	if t.operation == "barrier" {
		return t.operation
	}
	return t.operation + " " + report.Size(t.bytes)
}

// perIteration is the number of messages that a row's time is divided by.
func (t trial) perIteration() int {
	switch t.operation {
	case "latency":
		return 2
	case "stream":
		return benchproto.Window(t.bytes)
	default:
		return 1
	}
}

func trials(operations []string, sizes ...int) []trial {
	var list []trial
	for _, operation := range operations {
		for _, bytes := range sizes {
			list = append(list, trial{operation: operation, bytes: bytes})
		}
	}
	return list
}

// wanted keeps the trials whose name, such as "PREFIX/latency/4KiB", matches Options.Rows.
func (s *session) wanted(prefix string, list []trial) []trial {
	return slices.DeleteFunc(list, func(t trial) bool {
		return !s.wants(prefix + "/" + t.operation + "/" + strings.ReplaceAll(report.Size(t.bytes), " ", ""))
	})
}

// pace is how long to measure for.
type pace struct {
	rounds int
	sample time.Duration
}

// interleave measures every trial on every job in each round. The job that goes first changes from round to round.
func (s *session) interleave(what string, jobs []*job, list []trial, p pace) []report.Row {
	type cell struct {
		trial int
		job   *job
	}
	iterations := map[cell]int{}
	rows := make([]report.Row, len(list))
	for i, t := range list {
		rows[i] = report.Row{Name: t.name(), Bytes: t.bytes, Samples: map[string][]float64{}}
	}
	for round := range p.rounds {
		s.logf("%s: round %d of %d", what, round+1, p.rounds)
		for i, t := range list {
			for turn := range jobs {
				j := jobs[(turn+round)%len(jobs)]
				if j.dead || t.only != nil && !t.only(j.name) {
					continue
				}
				n := iterations[cell{i, j}]
				seconds, err := j.sample(t, &n, p.sample)
				if err != nil {
					s.fail(j.name+", "+what, err)
					continue
				}
				iterations[cell{i, j}] = n
				rows[i].Samples[j.name] = append(rows[i].Samples[j.name], seconds)
			}
		}
	}
	return rows
}

// sample returns the time per message of one run of *n iterations. If *n is 0, it calibrates first.
func (j *job) sample(t trial, n *int, duration time.Duration) (seconds float64, err error) {
	run := func(iterations int) (float64, error) {
		done, err := j.ask(benchproto.Command{Operation: t.operation, Bytes: t.bytes, Iterations: iterations})
		return max(done.Seconds, 1e-9), err
	}
	if *n == 0 {
		*n, err = calibrate(run, duration.Seconds())
		if err != nil {
			return 0, err
		}
	}
	seconds, err = run(*n)
	return seconds / float64(*n*t.perIteration()), err
}

// calibrate returns how many iterations fill the target time. Its runs also make the connections and touch the
// memory that a trial needs. It goes on past the target while the time per iteration still falls, since a cost paid
// once per run, such as waking 32 processes, would otherwise pass for a slow operation.
func calibrate(run func(iterations int) (float64, error), target float64) (int, error) {
	previous, previousEach := 0, math.Inf(1)
	for n := 1; ; {
		seconds, err := run(n)
		if err != nil {
			return 0, err
		}
		each := seconds / float64(n)
		enough := int(target / each)
		if seconds > 8*target || seconds > target/4 && each > 0.8*previousEach {
			return max(1, enough, previous), nil
		}
		previous, previousEach = n, each
		n = min(max(enough/3, 2*n), 100*n)
	}
}

// comparison returns a table of times in which gompi's rival is the baseline, or else every peer.
func (s *session) comparison(caption string, rows []report.Row) report.Table {
	t := report.Table{Caption: caption, Unit: report.Seconds, Columns: s.variants(), Rows: rows}
	for _, p := range s.peers {
		t.Columns = append(t.Columns, p.Name)
	}
	t.Rivals = t.Columns[1:]
	if s.Baseline != "" {
		t.Rivals = []string{Baseline}
	}
	return t
}
