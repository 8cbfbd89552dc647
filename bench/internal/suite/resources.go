package suite

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/bench/internal/report"
	"github.com/gompi-hpc/gompi/test/benchproto"
)

// onNode runs a shell script on a node, with pids as its arguments, and returns the sum of the numbers it prints.
// The job's processes are visible only there.
func (s *session) onNode(node int, script string, pids []int) (float64, error) {
	c := command{args: []string{"srun", "--overlap", "--mpi=none", "--nodes=1", "--ntasks=1", "--nodelist=" + s.nodes[node], "sh", "-ec", script, "sh"}}
	for _, pid := range pids {
		c.args = append(c.args, strconv.Itoa(pid))
	}
	output, _, err := c.output()
	if err != nil {
		return 0, err
	}
	var numbers []float64
	for field := range strings.FieldsSeq(output) {
		n, err := strconv.ParseFloat(field, 64)
		if err != nil {
			return 0, err
		}
		numbers = append(numbers, n)
	}
	if len(numbers) == 0 {
		return 0, fmt.Errorf("%q printed nothing on %s", script, s.nodes[node])
	}
	return sum(numbers), nil
}

// figure runs measure on gompi's traffic program, and checks what it returns.
func (s *session) figure(name string, unit report.Unit, limit float64, l layout, measure func(*job) (float64, error)) {
	var e *report.Estimate
	s.withJobs(l, []command{s.goPinnedStep(l, Ours, "traffic", "-allocations")}, func(jobs []*job) {
		for _, j := range jobs {
			if v, err := measure(j); err != nil {
				s.fail(name, err)
			} else {
				e = report.Exactly(v)
			}
		}
	})
	s.check(name, unit, e, limit)
}

// peakMemory adds up the peak resident bytes of the first node's server and, if it has one, its sampler.
func (s *session) peakMemory() (float64, error) {
	const script = `cat /proc/[0-9]*/status 2>/dev/null | awk '$1 == "Name:" { name = $2 } name ~ /^gompi(d|-sampler)$/ && $1 == "VmHWM:" { print $2 }'`
	peak, err := s.onNode(0, script, nil)
	return peak * kib, err
}

func (s *session) memory() {
	s.figure("Peak resident memory of `gompid` with 64 local ranks", report.Bytes, 15e6, layout{64, 1}, func(*job) (float64, error) {
		return s.peakMemory()
	})
	s.figure("Shared memory per rank, 128 ranks on a node after Alltoalls", report.Bytes, 2e6, layout{128, 1}, func(j *job) (float64, error) {
		for _, bytes := range []int{8, 4 * kib, 64 * kib} {
			if _, err := j.ask(benchproto.Command{Operation: "alltoall", Bytes: bytes, Iterations: 2}); err != nil {
				return 0, err
			}
		}
		// A page's Pss is split among the processes that map it, so the sum counts it once.
		shared, err := s.onNode(0, `for pid; do awk '$1 == "Pss_Shmem:" { print $2 }' "/proc/$pid/smaps_rollup"; done`, j.pids)
		return shared * kib / float64(len(j.pids)), err
	})
	for _, l := range orderedTransports {
		// Timers allocate a little, whatever the traffic. One allocation per message in one row would give over 100.
		s.figure("Allocations per 1,000 messages, "+l.transport(), report.Count, 10, l, allocations)
	}
}

// allocations counts in a second pass: the first makes the links and the board, and fills the pools.
func allocations(j *job) (float64, error) {
	if _, err := countAllocations(j); err != nil {
		return 0, err
	}
	return countAllocations(j)
}

func countAllocations(j *job) (perThousand float64, err error) {
	var count, messages float64
	for _, t := range trials([]string{"latency", "stream", "allreduce"}, 8, 4*kib, 64*kib) {
		cmd := benchproto.Command{Operation: t.operation, Bytes: t.bytes, Iterations: 2048 / t.perIteration()}
		done, err := j.ask(cmd)
		if err != nil {
			return 0, err
		}
		count += float64(done.Allocations)
		messages += float64(cmd.Iterations * t.perIteration())
	}
	return 1000 * count / messages, nil
}

// blocked measures the CPU time of the ranks on a receiver's node, from one second into its wait to two.
func (s *session) blocked() {
	const script = `used() { for pid; do cat /proc/"$pid"/task/*/schedstat; done | awk '{ ns += $1 } END { printf "%.0f", ns }'; }
		set -- $(grep -l '^Name:.traffic' /proc/[0-9]*/status 2>/dev/null | cut -d/ -f3); test $# -gt 0
		before=$(used "$@"); sleep 1; echo $(($(used "$@") - before))`
	for _, l := range orderedTransports {
		s.figure("CPU used by a blocked rank, "+l.transport(), report.Share, 0.01, l, func(j *job) (float64, error) {
			answered := make(chan error, 1)
			go func() {
				_, err := j.ask(benchproto.Command{Operation: "block", Bytes: 8, Iterations: 3})
				answered <- err
			}()
			time.Sleep(time.Second)
			nanoseconds, err := s.onNode(l.nodes-1, script, nil)
			return nanoseconds / 1e9, errors.Join(err, <-answered)
		})
	}
}
