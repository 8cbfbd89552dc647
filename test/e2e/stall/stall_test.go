//go:build e2e

package stall_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

const input = "/run/input"

func line(t *testing.T, name string) string { return lineIn(t, "branch", name) }

// lineIn returns the place in a test program that is marked with name.
func lineIn(t *testing.T, program, name string) string {
	t.Helper()
	source, err := os.ReadFile("testdata/" + program + "/main.go")
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint("main.go:", 1+slices.IndexFunc(strings.Split(string(source), "\n"), func(l string) bool { return strings.HasSuffix(l, "// line: "+name) }))
}

// startBranch starts ranks 0 to 2 on n1, which has the input file, and rank 3 on n2, which lacks it.
func startBranch(t *testing.T, mpi, fallback string, env ...string) (*testcluster.Cluster, *testcluster.Process) {
	t.Helper()
	c := testcluster.Start(t, testcluster.Config{Nodes: 2})
	c.Root(t, "n1", "touch "+input)
	p := c.Start(t, testcluster.Cmd{Env: env, Args: []string{
		"srun", "--mpi=" + mpi, "-N2", "-n4", "-m", "plane=3", testcluster.GoProgram(t, "./testdata/branch"), input, fallback,
	}})
	p.WaitOutput(t, "started", 4)
	return c, p
}

func classicReport(t *testing.T) string {
	return fmt.Sprintf(`
  ranks 0-2 on n1: waiting in Alltoall on world, at %s; not entered by rank 3
  rank 3 on n2: waiting in Recv on world from rank 0, tag 7, at %s
  wait cycle: rank 0 -> rank 3 -> rank 0
  odd one out: rank 3 on n2
`, line(t, "alltoall"), line(t, "recv"))
}

func TestStallAbortEndsTheJobWithOneReport(t *testing.T) {
	for _, mpi := range []string{"gompi", "pmi2"} {
		t.Run(mpi, func(t *testing.T) {
			t.Parallel()
			c, p := startBranch(t, mpi, "recv", "GOMPI_STALL_ABORT=2s")
			r := p.Wait(t)
			headline := regexp.MustCompile(`gompi: (step 1\.0|the job) has made no progress for \d+s; that is past GOMPI_STALL_ABORT`)
			if r.Code == 0 || !headline.MatchString(r.Stderr) || !strings.Contains(r.Stderr, classicReport(t)) || strings.Count(r.Stderr, "gompi:") != 1 {
				t.Errorf("want one report with%sgot %v", classicReport(t), r)
			}
			if mpi == "gompi" {
				subject.Logged(t, c, "odd one out: rank 3 on n2")
			}
			c.AssertClean(t)
		})
	}
}

func TestAReportedStallCanStillEndWell(t *testing.T) {
	t.Parallel()
	c, p := startBranch(t, "gompi", "poll", "GOMPI_STALL_REPORT=2s")
	p.WaitOutput(t, "odd one out: rank 3 on n2", 1)
	c.Root(t, "n2", "touch "+input)
	r := p.Wait(t)
	if r.Code != 0 || strings.Count(r.Stderr, "gompi:") != 1 || !strings.Contains(r.Stderr, "rank 3 on n2: outside MPI, at main.go:") {
		t.Errorf("want one report and success, got %v", r)
	}
	c.AssertClean(t)
}
