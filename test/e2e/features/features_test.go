//go:build e2e

// Package features_test runs layouts, topologies, windows, files, objects,
// profiles and the examples across the nodes of a real Slurm cluster.
package features_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

func expectText(t *testing.T, got string, want ...string) {
	t.Helper()
	for _, text := range want {
		if !strings.Contains(got, text) {
			t.Errorf("no %q in:\n%s", text, got)
		}
	}
}

func example(t *testing.T, name string) string {
	t.Helper()
	return testcluster.GoProgram(t, "../../../examples/"+name)
}

func srun(env string, args ...string) testcluster.Cmd {
	return testcluster.Cmd{Env: []string{env}, Args: append([]string{"srun", "--mpi=gompi"}, args...)}
}

func TestModelChecksAcrossNodes(t *testing.T) {
	t.Parallel()
	job, c := testcluster.GoProgram(t, "../../model/modelcheck/testdata/job"), testcluster.Borrow(t)
	expectText(t, c.Srun(t, "-N4", "--ntasks-per-node=3", "-mcyclic", job).OK(t), "checks passed on 12 ranks, 3 of them on the first node")
	expectText(t, c.Do(t, srun("GOMAXPROCS=1", "-N2", "--ntasks-per-node=2", job)).OK(t), "checks passed on 4 ranks, 2 of them on the first node")
}

func TestPassiveTargetOnOneThread(t *testing.T) {
	t.Parallel()
	passive, c := testcluster.GoProgram(t, "./testdata/passive"), testcluster.Borrow(t)
	expectText(t, c.Do(t, srun("GOMAXPROCS=1", "-N2", "--ntasks-per-node=2", passive)).OK(t), "GOMAXPROCS 1 [100 101 102 3]")
}

// Only n2's disk fills up, and half-way through a write.
func TestFullDiskOnOneNodeFailsEveryRank(t *testing.T) {
	t.Parallel()
	fill, c := testcluster.GoProgram(t, "./testdata/fill"), testcluster.Start(t, testcluster.Config{Nodes: 2})
	disk := filepath.Join(c.Home, "disk")
	for node, size := range map[string]string{"n1": "1m", "n2": "96k"} {
		c.Root(t, node, `mkdir -p "$1"; mount -t tmpfs -o "size=$2,mode=1777" disk "$1"`, disk, size)
	}

	apart := c.Srun(t, "-N2", "-n4", fill, disk+"/data")
	if apart.Code == 0 {
		t.Errorf("a file that n2 cannot see was opened: %v", apart)
	}
	expectText(t, apart.Stderr, "OpenFile", "use a file system that all nodes share")

	c.Root(t, "n2", `install -m 666 /dev/null "$1"`, disk+"/data")
	if got, want := c.Srun(t, "-N2", "-n4", fill, disk+"/data").OK(t), strings.Repeat("full in WriteAll: true, in Close: true\n", 4); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	c.AssertClean(t)
}

func TestExamples(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	run := func(ranks int, name string, args ...string) string {
		t.Helper()
		return c.Srun(t, append([]string{"-N3", fmt.Sprint("-n", ranks), example(t, name)}, args...)...).OK(t)
	}
	expectText(t, run(3, "hello"), "hello from rank 0 of 3 on n1\nhello from rank 1 of 3 on n2\nhello from rank 2 of 3 on n3\n")
	expectText(t, run(5, "heat", "-n=64", "-steps=40"), "on 5 ranks", "matches the serial run")
	expectText(t, run(6, "samplesort", "-keys=50000"), "300000 keys on 6 ranks are in order")
	expectText(t, run(6, "particles", "-cells=40", "-particles=500", "-steps=20", "-seed=1"), "on 6 ranks match the serial run after 20 steps")
	expectText(t, run(8, "cg", "-n=14"), "[2 2 2] grid of ranks match the known solution")
	expectText(t, run(4, "checkpoint", "-n=50", "-steps=10", "-save=life.ckpt"), "generations 0 to 10 on 4 ranks match")
	expectText(t, run(3, "checkpoint", "-steps=10", "-restore=life.ckpt"), "generations 10 to 20 on 3 ranks match")
}

func TestFarmOutlivesAKilledRank(t *testing.T) {
	t.Parallel()
	farm, c := example(t, "farm"), testcluster.Borrow(t)
	for _, victim := range []string{"4", "0"} {
		// Once a task has been killed, srun may exit without reading the others' last lines.
		result := c.Srun(t, "-N3", "-n6", "--output=farm.%t", farm, "-tasks=10", "-kill="+victim)
		expectText(t, c.Run(t, "sh", "-c", "cat farm.*; rm farm.*").OK(t), "9592 primes below 100000, as the sieve says; 5 of 6 ranks finished")
		expectText(t, result.Stderr, "task "+victim+": Killed")
		if t.Failed() {
			t.Fatal(result)
		}
	}
}

func TestProfile(t *testing.T) {
	t.Parallel()
	heat, c := example(t, "heat"), testcluster.Borrow(t)
	profiled := func(setting string) string {
		result := c.Do(t, srun("GOMPI_PROFILE="+setting, "-N2", "--ntasks-per-node=2", heat, "-n=128", "-steps=10"))
		result.OK(t)
		return result.Stderr
	}

	report := profiled("trace.json")
	// Three pairs of neighbours swap a row of 1 KiB ten times, and both ends count it. Each rank reduces
	// one number in each step, and at the end the ten steps' times.
	for _, line := range []string{`gompi: profile of 4 ranks`, `  Plan.Run +4 +40 +120.0KiB `, `  Allreduce +4 +44 +640B `, `  3 +n2 `} {
		if n := len(regexp.MustCompile("(?m)^"+line).FindAllString(report, -1)); n != 1 {
			t.Errorf("%d lines match %q in:\n%s", n, line, report)
		}
	}
	text, err := os.ReadFile(filepath.Join(c.Home, "trace.json"))
	if err != nil {
		t.Fatal(err)
	}
	var trace struct {
		TraceEvents []struct {
			Name string
			Pid  int
		}
	}
	if err := json.Unmarshal(text, &trace); err != nil {
		t.Fatal(err)
	}
	var runs [4]int
	for _, e := range trace.TraceEvents {
		if e.Name == "Plan.Run" {
			runs[e.Pid]++
		}
	}
	if runs != [4]int{10, 10, 10, 10} {
		t.Errorf("the trace has %v runs of the plan on each rank", runs)
	}

	expectText(t, profiled("/nowhere/trace.json"), "gompi: profile of 4 ranks", "gompi: GOMPI_PROFILE: open /nowhere/trace.json")
	if quiet := profiled("off"); quiet != "" {
		t.Errorf("with profiling off: %s", quiet)
	}
}
