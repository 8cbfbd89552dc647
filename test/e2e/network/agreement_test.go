//go:build e2e

package network_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

// The servers report a cut first, if they need the same route.
var brokenLink = regexp.MustCompile(`gompi: (.*rank \d.* has lost its link to rank \d.*, so the ranks cannot agree|node n\d is cut off from node)`)

// cut separates two nodes. Both still reach the host that launches the job.
func cut(t *testing.T, c *testcluster.Cluster, a, b, verdict string) {
	t.Helper()
	c.Root(t, a, filter(fmt.Sprintf("ip saddr %s tcp flags != rst %s", testcluster.Address(b), verdict)))
	c.Root(t, b, filter(fmt.Sprintf("ip saddr %s tcp flags != rst %s", testcluster.Address(a), verdict)))
}

func assertNoAnswer(t *testing.T, r testcluster.Result) {
	t.Helper()
	if r.Code == 0 || strings.Contains(r.Stdout, "survivors") || !brokenLink.MatchString(r.Stderr) {
		t.Errorf("want no answer, and a failure that names the link; got %v", r)
	}
}

// A reset is just what a dead rank's node would send.
func TestLiveRanksThatAreCutApartGetNoAnswer(t *testing.T) {
	const reset = "reject with tcp reset"
	for name, test := range map[string]struct {
		launcher []string
		from     []string // the nodes that n2 is cut off from
		verdict  string
	}{
		"a split":                        {[]string{"srun", "--mpi=gompi", "-N3", "--ntasks-per-node=2"}, []string{"n1", "n3"}, reset},
		"a link beside the coordinator":  {[]string{"srun", "--mpi=gompi", "-N3", "-n3"}, []string{"n3"}, reset},
		"a split under gompi run":        {[]string{"salloc", "-N2", "-n4", "gompi", "run", "-n", "4", "--ppn", "2"}, []string{"n1"}, reset},
		"silence under another launcher": {[]string{"env", "GOMPI_PEER_TIMEOUT=3s", "srun", "--mpi=pmi2", "-N3", "--ntasks-per-node=2"}, []string{"n1", "n3"}, "drop"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := start(t, "true")
			p := c.Start(t, testcluster.Cmd{Args: append(test.launcher, testcluster.GoProgram(t, "./testdata/recover"))})
			p.WaitOutput(t, "ready", 3)
			for _, node := range test.from {
				cut(t, c, "n2", node, test.verdict)
			}
			assertNoAnswer(t, p.Wait(t))
			c.AssertClean(t)
		})
	}
}

func TestRanksThatExpectToBeCutApartAllGetTheErrorAndFinish(t *testing.T) {
	t.Parallel()
	c, program := start(t, "true"), testcluster.GoProgram(t, "./testdata/recover")
	p := c.Start(t, testcluster.Cmd{Env: []string{"EXPECT=1"}, Args: []string{"srun", "--mpi=pmi2", "-N3", "--ntasks-per-node=2", program}})
	p.WaitOutput(t, "ready", 6)
	cut(t, c, "n2", "n3", "reject with tcp reset")
	if r := p.Wait(t); r.Code != 0 || strings.Count(r.Stdout, "no answer") != 6 {
		t.Errorf("want the error on all six ranks, got %v", r)
	}
	c.AssertClean(t)
}

func TestConnectedJobsThatAreCutApartGetNoAnswer(t *testing.T) {
	t.Parallel()
	c, program := start(t, "true"), testcluster.GoProgram(t, "./testdata/recover")
	server := c.Start(t, testcluster.Cmd{Args: []string{"srun", "--mpi=gompi", "-wn1", "-n2", program, "accept"}})
	client := c.Start(t, testcluster.Cmd{Args: []string{"srun", "--mpi=gompi", "-wn2", "-n2", program, "connect"}})
	server.WaitOutput(t, "ready", 2)
	client.WaitOutput(t, "ready", 2)
	cut(t, c, "n1", "n2", "reject with tcp reset")
	assertNoAnswer(t, server.Wait(t))
	assertNoAnswer(t, client.Wait(t))
}

// No launcher tells all these ranks of the death.
func TestAWitnessProvesADeath(t *testing.T) {
	program := testcluster.GoProgram(t, "./testdata/recover")
	// Once a task has been killed, srun may exit without reading the others' last lines.
	srun := func(env []string, args ...string) testcluster.Cmd {
		return testcluster.Cmd{Env: env, Args: append([]string{"srun", "--mem=100", "--output=survivor.%j.%t"}, args...)}
	}
	for name, jobs := range map[string][]testcluster.Cmd{
		"another launcher":   {srun([]string{"VICTIM=0"}, "--mpi=pmi2", "-N3", "--ntasks-per-node=2", program)},
		"shared memory only": {srun([]string{"VICTIM=0", "GOMPI_TRANSPORT=shm"}, "--mpi=pmi2", "-N1", "-O", "-n6", program)},
		"TCP only":           {srun([]string{"VICTIM=3", "GOMPI_TRANSPORT=tcp"}, "--mpi=pmi2", "-N3", "--ntasks-per-node=2", program)},
		"connected jobs": {
			srun(nil, "--mpi=gompi", "-wn1", "-O", "-n4", program, "accept"),
			srun([]string{"VICTIM=5"}, "--mpi=gompi", "-wn2,n3", "-n2", program, "connect"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Borrow(t)
			var running []*testcluster.Process
			for _, job := range jobs {
				running = append(running, c.Start(t, job))
			}
			var results []testcluster.Result
			for _, p := range running {
				results = append(results, p.Wait(t))
			}
			got := c.Run(t, "sh", "-c", "cat survivor.*; rm survivor.*").OK(t)
			if strings.Count(got, "survivors: 5\n") != 5 {
				t.Errorf("want five survivors, got\n%s%v", got, results)
			}
		})
	}
}

// No goodbye comes from a rank that never had a link, and no notice from the launcher, since it has not died.
func TestShrinkDropsASpawnedJobThatHasFinished(t *testing.T) {
	for name, launcher := range map[string][]string{
		"srun":      {"srun", "--mpi=gompi", "-N2", "-n2"},
		"gompi run": {"salloc", "-N2", "-n2", "gompi", "run"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := testcluster.Borrow(t).Run(t, append(launcher, testcluster.GoProgram(t, "./testdata/recover"), "spawn")...)
			if r.OK(t) != "survivors: 2\nsurvivors: 2\n" {
				t.Errorf("want two survivors, got %v", r)
			}
		})
	}
}
