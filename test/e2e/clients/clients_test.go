//go:build e2e

// Package clients runs real MPI libraries and libpmix releases against the server.
package clients

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// Probing for fabrics takes seconds, and spinning ranks starve each other.
var quickStart = []string{"GOMPI_SKIP_FABRIC_PROBE=on", "OMPI_MCA_mpi_yield_when_idle=1"}

func srun(t *testing.T, c *testcluster.Cluster, env []string, args ...string) testcluster.Result {
	t.Helper()
	return run(t, c, env, append([]string{"srun", "--mpi=gompi"}, args...))
}

func run(t *testing.T, c *testcluster.Cluster, env, args []string) testcluster.Result {
	t.Helper()
	return c.Do(t, testcluster.Cmd{Args: args, Env: slices.Concat(env, quickStart), Timeout: time.Minute})
}

// wantLines checks that a step succeeded in silence, but for these lines in any order.
func wantLines(t *testing.T, r testcluster.Result, want []string) {
	t.Helper()
	got := strings.Split(strings.TrimSpace(r.OK(t)), "\n")
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" || r.Stderr != "" {
		t.Errorf("output (-want +got):\n%s\nstderr:\n%s", diff, r.Stderr)
	}
}

func lines(n int, line func(i int) string) (all []string) {
	for i := range n {
		all = append(all, line(i))
	}
	return all
}

// world is the layout in which the world programs run: ranks 0 and 2 share a node, and 1 is alone.
var (
	worldLayout = []string{"-N2", "-n3", "--distribution=cyclic"}
	worldOutput = []string{
		"rank 0 of 3: 2 on the node of 0, sum 3, left 2",
		"rank 1 of 3: 1 on the node of 1, sum 3, left 0",
		"rank 2 of 3: 2 on the node of 0, sum 3, left 1",
	}
)

func forPeers(t *testing.T, peers []peermpi.Peer, test func(*testing.T, peermpi.Peer)) {
	t.Parallel()
	for _, peer := range peers {
		t.Run(peer.Name, func(t *testing.T) {
			t.Parallel()
			test(t, peer)
		})
	}
}

func condaPrefix(t *testing.T, environment string) string {
	t.Helper()
	prefix := peermpi.CondaPrefix(environment)
	if _, err := os.Stat(prefix); err != nil {
		t.Skipf("ci/conda-peers has not installed %s, which takes micromamba", environment)
	}
	return prefix
}

func scratch(t *testing.T, name string) string {
	t.Helper()
	dir, err := testcluster.MkdirTemp("clients")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return filepath.Join(dir, name)
}

// mpich5 runs over libfabric. Over UCX's TCP, MPICH can hang in finalize under any launcher:
// one rank flushes its endpoints while the others already wait in PMI's barrier.
func mpich5() peermpi.Peer {
	peer := peermpi.MPICH5()
	peer.Env = []string{"MPIR_CVAR_CH4_NETMOD=ofi", "FI_PROVIDER=tcp"}
	return peer
}

// acrossNodes leaves out Debian's MPICH 4, which has only UCX.
func acrossNodes() []peermpi.Peer {
	return []peermpi.Peer{peermpi.OpenMPI4(), peermpi.OpenMPI5(), mpich5()}
}

// Pretend nodes share one machine's memory, so UCX needs no TCP between them.
func TestCUnderGompiRun(t *testing.T) {
	forPeers(t, []peermpi.Peer{peermpi.OpenMPI4(), peermpi.OpenMPI5(), peermpi.MPICH4()}, func(t *testing.T, peer peermpi.Peer) {
		program := testcluster.CProgram(t, peer, "testdata/world.c")
		args := append(strings.Fields("gompi run --launcher local --host a:2,b:1 --map-by node -n 3"), program)
		wantLines(t, run(t, testcluster.Borrow(t), nil, args), worldOutput)
	})
}

// Open MPI 4.0 has libpmix 3.1 built in.
func TestLibpmix3(t *testing.T) {
	t.Parallel()
	prefix := condaPrefix(t, "pmix3")
	peer := peermpi.Peer{Name: "openmpi4.0", Compiler: prefix + "/bin/mpicc"}
	build := func(source string) string { return testcluster.CProgram(t, peer, source, "-Wl,-rpath,"+prefix+"/lib") }
	c := testcluster.Borrow(t)
	r := srun(t, c, []string{"GOMPI_DEBUG=debug"}, append(worldLayout, build("testdata/world.c"))...)
	if !strings.Contains(r.Stderr, "uses Open MPI 4.0 (libpmix 3.1.") {
		t.Errorf("another library ran: %v", r)
	}
	r.Stderr = ""
	wantLines(t, r, worldOutput)
	wantLines(t, srun(t, c, nil, "-N2", "-n2", build("testdata/dynamic.c"), "spawn"), spawnOutput)
}

func TestC(t *testing.T) {
	forPeers(t, acrossNodes(), func(t *testing.T, peer peermpi.Peer) {
		program := testcluster.CProgram(t, peer, "testdata/world.c")
		wantLines(t, srun(t, testcluster.Borrow(t), peer.Env, append(worldLayout, program)...), worldOutput)
	})
}

// Without TCP, only shared memory is left to join two ranks.
func TestOpenMPIUsesSharedMemory(t *testing.T) {
	forPeers(t, []peermpi.Peer{peermpi.OpenMPI4(), peermpi.OpenMPI5()}, func(t *testing.T, peer peermpi.Peer) {
		program := testcluster.CProgram(t, peer, "testdata/world.c")
		r := srun(t, testcluster.Borrow(t), []string{"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader"}, "-N1", "-n2", program)
		wantLines(t, r, lines(2, func(i int) string { return fmt.Sprintf("rank %d of 2: 2 on the node of 0, sum 1, left %d", i, 1-i) }))
	})
}

func TestOpenMPIIsGivenTheTopology(t *testing.T) {
	t.Parallel()
	testcluster.Need(t, "lstopo-no-graphics")
	program := testcluster.CProgram(t, peermpi.OpenMPI4(), "testdata/world.c")
	r := srun(t, testcluster.Borrow(t), []string{"OMPI_MCA_hwloc_base_verbose=1"}, "-N1", "-n3", program)
	r.OK(t)
	if strings.Count(r.Stderr, "loading topology from XML") != 3 || strings.Contains(r.Stderr, "discovering") {
		t.Errorf("a rank found the topology itself: %v", r)
	}
}

// The cluster checks for leftovers when it is given back.
func TestKilledJobLeavesNoSharedMemory(t *testing.T) {
	forPeers(t, acrossNodes(), func(t *testing.T, peer peermpi.Peer) {
		program, c := testcluster.CProgram(t, peer, "testdata/world.c"), testcluster.Borrow(t)
		args := slices.Concat([]string{"srun", "--mpi=gompi"}, worldLayout, []string{"sh", "-c", `"$0" pause; exit`, program})
		p := c.Start(t, testcluster.Cmd{Args: args, Env: slices.Concat(peer.Env, quickStart)})
		p.WaitOutput(t, "sum 3", 3)
		c.Run(t, "scancel", "--me").OK(t)
		if r := p.Wait(t); r.Code == 0 {
			t.Errorf("a cancelled step succeeded: %v", r)
		}
	})
}

// Slurm then kills the other ranks and their servers, which must not get the blame.
func TestKillOnBadExitNamesTheFirstRank(t *testing.T) {
	t.Parallel()
	program := testcluster.CProgram(t, peermpi.OpenMPI4(), "testdata/world.c")
	r := srun(t, testcluster.Borrow(t), nil, append(worldLayout, "--kill-on-bad-exit", program, "fail")...)
	if r.Code == 0 || strings.Count(r.Stderr, "gompi:") != 1 || !regexp.MustCompile(`gompi: rank 1 on n\d exited`).MatchString(r.Stderr) {
		t.Errorf("want one message that names rank 1, got %v", r)
	}
}

func TestFortran(t *testing.T) {
	t.Parallel()
	testcluster.Need(t, "mpif90.openmpi", "gfortran")
	program := scratch(t, "world")
	if out, err := exec.Command("mpif90.openmpi", "-o", program, "testdata/world.f90").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	wantLines(t, srun(t, testcluster.Borrow(t), nil, append(worldLayout, program)...), worldOutput)
}

func TestPython(t *testing.T) {
	t.Parallel()
	const python = "/usr/bin/python3"
	if err := exec.Command(python, "-c", "import mpi4py").Run(); err != nil {
		testcluster.Missing(t, "Debian's python3-mpi4py is not installed")
	}
	script, err := os.ReadFile("testdata/world.py")
	if err != nil {
		t.Fatal(err)
	}
	wantLines(t, srun(t, testcluster.Borrow(t), nil, append(worldLayout, python, "-c", string(script))...), worldOutput)
}

func TestProgramsInTurn(t *testing.T) {
	t.Parallel()
	program := testcluster.CProgram(t, peermpi.OpenMPI4(), "testdata/world.c")
	r := srun(t, testcluster.Borrow(t), nil, append(worldLayout, "sh", "-c", `"$0" && "$0"`, program)...)
	wantLines(t, r, slices.Repeat(worldOutput, 2))
}
