//go:build e2e

package stall_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// A pollingCase is the arguments of testdata/polling, and where its two ranks run.
type pollingCase struct {
	test, between string
	nodes, procs  int // procs is GOMAXPROCS
}

func (p pollingCase) String() string {
	return fmt.Sprintf("%s,%s,nodes=%d,procs=%d", p.test, p.between, p.nodes, p.procs)
}

func (p pollingCase) run(t *testing.T, c *testcluster.Cluster, limit string) testcluster.Result {
	t.Helper()
	gate := subject.NewGate(c)
	job := c.Start(t, testcluster.Cmd{
		Env: []string{"GOMPI_STALL_ABORT=" + limit, fmt.Sprint("GOMAXPROCS=", p.procs)},
		Args: []string{
			"srun", "--mpi=gompi", fmt.Sprint("-N", p.nodes), "-n2", testcluster.GoProgram(t, "./testdata/polling"), p.test, p.between, string(gate),
		},
	})
	job.WaitOutput(t, "started", 2)
	gate.Open(t)
	return job.Wait(t)
}

func TestRanksThatPollForEachOtherAreStalled(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	for _, p := range []pollingCase{
		{"Ready", "nothing", 1, 1},
		{"Iprobe", "nothing", 2, 2},
		{"Parts.Arrived", "yield", 1, 1},
		{"Ready", "yield", 2, 2},
		{"Iclaim", "sleep", 2, 1},
		{"Iprobe", "long-sleep", 1, 2},
		{"Ready", "timer", 2, 2},
	} {
		t.Run(p.String(), func(t *testing.T) {
			r := p.run(t, c, "1s")
			for _, want := range []string{
				"that is past GOMPI_STALL_ABORT",
				fmt.Sprintf(": polling in %s on world from ranks 0-1, tag 7, at %s\n", p.test, lineIn(t, "polling", p.test)),
				"wait cycle: rank 0 -> rank 1 -> rank 0",
			} {
				if r.Code == 0 || !strings.Contains(r.Stderr, want) {
					t.Errorf("want a failure with %q, got %v", want, r)
				}
			}
		})
	}
}

func TestRanksThatWorkBetweenPollsAreNotStalled(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	for _, p := range []pollingCase{
		{"Ready", "short-work", 1, 1},
		{"stop", "short-work", 2, 2},
		{"stop", "long-work", 2, 1},
		{"Ready", "work-and-yield", 2, 1},
		{"Ready", "work-and-sleep", 1, 2},
		{"stop", "command", 2, 2},
	} {
		t.Run(p.String(), func(t *testing.T) {
			// On a loaded machine one piece of work can take a second, with no poll meanwhile.
			if r := p.run(t, c, "2s"); r.Code != 0 || r.Stderr != "" {
				t.Errorf("want success and no report, got %v", r)
			}
		})
	}
}
