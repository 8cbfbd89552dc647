//go:build e2e

// Package native_test checks the stall reports of programs on Open MPI and MPICH.
package native_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// input exists only on the nodes where a test makes it.
const input = "/run/input"

const abortSoon = "GOMPI_STALL_ABORT=2s"

// line returns the place in a test program that is marked with name.
func line(t *testing.T, program, name string) string {
	t.Helper()
	source, err := os.ReadFile(filepath.Join("testdata", program))
	if err != nil {
		t.Fatal(err)
	}
	i := slices.IndexFunc(strings.Split(string(source), "\n"), func(l string) bool { return strings.HasSuffix(l, " line: "+name) })
	if i < 0 {
		t.Fatalf("%s has no line %s", program, name)
	}
	return fmt.Sprintf("%s:%d", program, i+1)
}

func classicReport(t *testing.T, program string) string {
	t.Helper()
	return classicReportAt(line(t, program, "alltoall"), line(t, program, "recv"))
}

func classicReportAt(alltoall, recv string) string {
	return fmt.Sprintf(`
  ranks 0-2 on n1: waiting in MPI_Alltoall, at %s
  rank 3 on n2: waiting in MPI_Recv, at %s
  odd one out: rank 3 on n2
`, alltoall, recv)
}

// eachPeer runs f as a parallel subtest for each peer.
func eachPeer(t *testing.T, peers []peermpi.Peer, f func(*testing.T, peermpi.Peer)) {
	for _, peer := range peers {
		t.Run(peer.Name, func(t *testing.T) {
			t.Parallel()
			f(t, peer)
		})
	}
}

var debianPeers = []peermpi.Peer{peermpi.OpenMPI4(), peermpi.MPICH4()}

// envOf spares Open MPI the seconds that it would spend looking for fabrics.
func envOf(peer peermpi.Peer, env ...string) []string {
	return slices.Concat([]string{"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader,tcp"}, peer.Env, env)
}

// twoNodes starts a cluster on which only n1 has the input.
func twoNodes(t *testing.T, cfg testcluster.Config) *testcluster.Cluster {
	t.Helper()
	cfg.Nodes = 2
	c := testcluster.Start(t, cfg)
	c.Root(t, "n1", "touch "+input)
	return c
}

// srun runs a program at low priority, since its ranks spin, and would take the CPUs from other tests.
func srun(layout string, env []string, program ...string) testcluster.Cmd {
	return testcluster.Cmd{Env: env, Args: slices.Concat([]string{"srun", "--mpi=gompi"}, strings.Fields(layout), []string{"nice"}, program)}
}

func branchInC(t *testing.T, peer peermpi.Peer, flags ...string) string {
	t.Helper()
	return testcluster.CProgram(t, peer, "testdata/branch.c", append(flags, "-g")...)
}

func habits(t *testing.T, peer peermpi.Peer) string {
	t.Helper()
	return testcluster.CProgram(t, peer, "testdata/habits.c", "-g", "-pthread")
}

// branchInPython returns a step that runs branch.py, with py-spy on its PATH.
func branchInPython(t *testing.T, c *testcluster.Cluster, peer peermpi.Peer, env []string, args ...string) testcluster.Cmd {
	t.Helper()
	spy := filepath.Join(peermpi.CondaPrefix("py-spy"), "bin")
	_, spyErr := os.Stat(spy)
	words, err := peer.Python()
	for _, err := range []error{peer.Check(), err, spyErr} {
		if err != nil {
			testcluster.MissingFromConda(t, err.Error())
		}
	}
	source, err := os.ReadFile("testdata/branch.py")
	if err != nil {
		t.Fatal(err)
	}
	script := filepath.Join(c.Home, "branch.py")
	if err := os.WriteFile(script, source, 0o644); err != nil {
		t.Fatal(err)
	}
	cmd := srun(subject.Layout, envOf(peer, env...), slices.Concat(words, []string{script, input}, args)...)
	cmd.Args = append([]string{"sh", "-c", `PATH=$0:$PATH exec "$@"`, spy}, cmd.Args...)
	return cmd
}

var abortHeadline = regexp.MustCompile(`gompi: .* has made no progress for \d+s; that is past GOMPI_STALL_ABORT`)

// wantAbort checks that a job was ended with one message, which is a report that holds want.
func wantAbort(t *testing.T, r testcluster.Result, want string) {
	t.Helper()
	subject.Failed(t, r, abortHeadline.String())
	if !strings.Contains(r.Stderr, want) {
		t.Errorf("want a report with %s\ngot %v", want, r)
	}
}
