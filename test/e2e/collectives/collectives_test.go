//go:build e2e

// Package collectives_test runs collectives, recovery from a death and dynamic
// processes across real nodes.
package collectives_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

func TestCollectivesMatchTheSerialModel(t *testing.T) {
	program := testcluster.GoProgram(t, "../../model/colltest/sweep")
	for seed, job := range []struct {
		ranks, nodes, bytes int
		flag                string
	}{
		{17, 4, 512 << 10, "--distribution=block"},
		{8, 3, 2 << 20, "--distribution=cyclic"},
		{4, 4, 4 << 20, "--export=ALL,GOMAXPROCS=1"},
		{5, 1, 3 << 20, "--export=ALL,GOMAXPROCS=1"},
		{7, 2, 512 << 10, "--export=ALL,GOMPI_TRANSPORT=^shm"},
		{64, 4, 16 << 10, "--distribution=plane=5"},
	} {
		t.Run(fmt.Sprint(job), func(t *testing.T) {
			got := testcluster.Borrow(t).Srun(t, fmt.Sprint("-N", job.nodes), fmt.Sprint("-n", job.ranks), job.flag,
				program, fmt.Sprint("-seed=", seed), fmt.Sprint("-bytes=", job.bytes)).OK(t)
			if want := fmt.Sprintf("%d ranks on %d nodes match the model", job.ranks, job.nodes); strings.TrimSpace(got) != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestSurvivorsShrinkAndFinish(t *testing.T) {
	program := testcluster.GoProgram(t, "./testdata/survive")
	for _, test := range []struct {
		victims []string
		want    []int
	}{
		{[]string{"5"}, []int{0, 1, 2, 3, 4, 6, 7}},
		{[]string{"0", "1", "6"}, []int{2, 3, 4, 5, 7}}, // two coordinators, which empties a node
	} {
		t.Run(strings.Join(test.victims, ","), func(t *testing.T) {
			t.Parallel()
			c := testcluster.Borrow(t)
			// Once a task has been killed, srun may exit without reading the others' last lines.
			r := c.Srun(t, append([]string{"-N4", "-n8", "--output=survivor.%t", program}, test.victims...)...)
			got := c.Run(t, "sh", "-c", "cat survivor.*; rm survivor.*").OK(t)
			if want := strings.Repeat(fmt.Sprintln("survivors", test.want), len(test.want)); got != want {
				t.Errorf("got\n%swant\n%s%s", got, want, r.Stderr)
			}
			if r.Code != 137 { // Slurm reports the worst task's status
				t.Errorf("exit code %d, want that of a killed rank\n%s", r.Code, r.Stderr)
			}
		})
	}
}

func TestSurvivorsOfAKillGetOneAnswer(t *testing.T) {
	const ranks, runs = 12, 21
	program := testcluster.GoProgram(t, "./testdata/commit")
	for _, transport := range []string{"shm", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Borrow(t)
			for run := range runs {
				when := "answered"
				if run%3 == 0 {
					when = fmt.Sprint(run*run*5, "us") // in the middle of the agreement
				}
				r := c.Run(t, "env", "GOMPI_TRANSPORT="+transport, "gompi", "run", "-n", fmt.Sprint(ranks), program, when)
				answers := strings.Split(strings.TrimSpace(r.Stdout), "\n")
				if len(answers) != ranks-1 || len(slices.Compact(answers)) != 1 || answers[0] == "commit=true failed=false" {
					t.Fatalf("killed at %s, want one answer from all survivors, and no commit without the dissenter's failure; got\n%s%s", when, r.Stdout, r.Stderr)
				}
			}
		})
	}
}

// inEachLauncher runs the spawn program with two parents.
func inEachLauncher(t *testing.T, mode string, check func(*testing.T, testcluster.Result)) {
	program := testcluster.GoProgram(t, "./testdata/spawn")
	for name, launcher := range map[string][]string{
		"srun":      {"srun", "--mpi=gompi", "-N2", "-n2"},
		"gompi run": {"gompi", "run", "-n", "2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(t, testcluster.Borrow(t).Run(t, append(launcher, program, mode)...))
		})
	}
}

func TestSpawnConnectAndAccept(t *testing.T) {
	inEachLauncher(t, "fine", func(t *testing.T, r testcluster.Result) {
		const all = " sees parent0 parent1 elder0 younger1 younger2 and the sum "
		want := []string{"elder0" + all + "3", "parent0" + all + "6", "parent1" + all + "6", "younger1" + all + "3", "younger2" + all + "3"}
		got := strings.Split(strings.TrimSpace(r.OK(t)), "\n")
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestSpawnFaultsAreNamed(t *testing.T) {
	for mode, want := range map[string]string{"missing": "/no/such/program", "killed": "rank 0 "} {
		t.Run(mode, func(t *testing.T) {
			inEachLauncher(t, mode, func(t *testing.T, r testcluster.Result) {
				if _, message, _ := strings.Cut(r.Stderr, "gompi: "); r.Code == 0 || !strings.Contains(message, want) {
					t.Errorf("want a failure that mentions %q; got exit code %d and\n%s", want, r.Code, r.Stderr)
				}
			})
		})
	}
}

func TestSeparateJobsConnect(t *testing.T) {
	program := testcluster.GoProgram(t, "./testdata/meet")
	for name, launcher := range map[string][]string{
		"srun":      {"srun", "--mpi=gompi", "--mem=100", "-N2", "-n2"},
		"gompi run": {"gompi", "run", "-n", "2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Borrow(t)
			accept := testcluster.Cmd{Args: []string{"srun", "--mpi=gompi", "--mem=100", "-N2", "-n3", program, "accept"}}
			server := c.Start(t, accept)
			got := c.Run(t, append(launcher, program, "connect")...).OK(t) + server.Wait(t).OK(t)
			if want := "[3 13 23 33 43]\n[0 10 20 30 40]\n"; got != want {
				t.Errorf("got %q, want %q", got, want)
			}

			server = c.Start(t, accept)
			if r := c.Run(t, append(launcher, program, "connect", "die")...); r.Code == 0 {
				t.Errorf("a job that lost a rank exited 0:\n%s", r.Stderr)
			}
			if r := server.Wait(t); r.Code == 0 || !regexp.MustCompile(`gompi: .*rank \d of job `).MatchString(r.Stderr) {
				t.Errorf("want the other job's death named; got exit code %d and\n%s", r.Code, r.Stderr)
			}
		})
	}
}
