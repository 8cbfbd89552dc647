//go:build e2e

package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

var (
	soakSteps = flag.Int("soak.steps", 12, "how many steps TestSoak runs")
	soakSeed  = flag.Uint64("soak.seed", 1, "chooses each step's program, layout, victim and moment")
	soakDelay = flag.Duration("soak.delay", 60*time.Millisecond, "the mean time from a node's first rank to the kill")
	soakRanks = flag.Int("soak.ranks", 2, "the most ranks of a Go step, as a multiple of its nodes")
)

// TestSoak kills one process of each step at a random moment, from start-up to after the end.
// The step must finish with right sums, or fail saying why; either way it must leave nothing.
func TestSoak(t *testing.T) {
	t.Parallel()
	for step := range *soakSteps {
		t.Run(strconv.Itoa(step), func(t *testing.T) {
			t.Parallel()
			soakStep(t, rand.New(rand.NewPCG(*soakSeed, uint64(step))))
		})
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func soakStep(t *testing.T, random *rand.Rand) {
	c := testcluster.Borrow(t)
	m := pick(random, subject.Go, subject.Go, subject.Go, subject.Go, subject.OpenMPI, subject.MPICH)
	nodes := 2 + random.IntN(3)
	perNode := 2 // the other libraries spin, and more of their ranks would starve the machine
	if m.Name == subject.Go.Name {
		perNode = *soakRanks
	}
	size := nodes * (1 + random.IntN(perNode))
	options := fmt.Sprintf("-w n[1-%d] -N%[1]d -n%d -m %s", nodes, size, pick(random, "block", "cyclic"))
	victim, host := pick(random, "nobody", "rank", "rank", "rank", "gompid", "head", "slurmstepd"), pick(random, c.Nodes[:nodes]...)
	delay := time.Duration(random.ExpFloat64() * float64(*soakDelay))
	t.Logf("%s %s: kill %s on %s after %v", m.Name, options, victim, host, delay)

	job := c.Start(t, m.Srun(t, options, "loop", "100"))
	// The clock starts once the victim's node runs the program: before that, only Slurm is at work.
	names := []string{"gorank", "crank"}
	isRank := func(p testcluster.Proc) bool { return slices.Contains(names, p.Name) }
	testcluster.Eventually(t, "the ranks to start", func() bool {
		return strings.Contains(job.Stdout(), "ready") || slices.ContainsFunc(c.Processes(host), isRank)
	})
	time.Sleep(delay)
	if victim == "head" {
		victim, host = "gompid", testcluster.Head
	}
	killed := false
	for _, p := range c.Processes(host) {
		if p.Name == victim || victim == "rank" && isRank(p) {
			_, err := c.Shell(host, `kill -s KILL "$1"`, strconv.Itoa(p.PID))
			killed = err == nil
			break
		}
	}

	r := job.Wait(t)
	if victim == "slurmstepd" {
		removeSpoolFiles(t, c, host)
	}
	finished := strings.Contains(r.Stdout, fmt.Sprintf("finished with %d", size))
	said := subject.Messages(r.Stderr)
	for host == testcluster.Head && len(said) > 1 {
		// A node that had not joined yet cannot tell a dead head from one that never started.
		i := slices.IndexFunc(said, func(s string) bool { return strings.Contains(s, "cannot join the step's head") })
		if i < 0 {
			break
		}
		said = slices.Delete(said, i, i+1)
	}
	// MPICH itself can return garbage from a collective whose peer has just died. The step must then fail.
	excused := m.Name == subject.MPICH.Name && killed && !finished
	switch {
	case strings.Contains(r.Stdout, "WRONG") && !excused:
		t.Errorf("wrong result: %v", r)
	case !killed:
		subject.Succeeded(t, r, size)
	case len(said) > 1:
		t.Errorf("more than one message: %v", r)
	case !finished && (r.Code == 0 || len(said) == 0):
		t.Errorf("an unfinished job must fail and say why: %v", r)
	}
}
