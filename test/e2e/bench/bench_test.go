//go:build e2e

// Package bench checks that the benchmark still runs and gets right results. It asserts nothing about speed.
package bench

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/fabricprobe"
	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

func TestBenchmarkMeasuresEveryOperation(t *testing.T) {
	t.Parallel()
	runBench(t, "| alltoall 8 B", "-peers", "openmpi4",
		"-only", "shm,tcp,delay,coll,patterns,kernels,heat",
		"-rows", "^(shm|tcp|kernels)/.*/4KiB|^coll/2on1/.*/[08]B|^heat/shm/64$|^delay/tcp/|^patterns/2on1/put/8B")
}

func TestBenchmarkComparesOneProviderOfLibfabric(t *testing.T) {
	t.Parallel()
	if err := peermpi.MPICH5().Check(); err != nil {
		testcluster.MissingFromConda(t, err.Error())
	}
	runBench(t, "libfabric against no MPI: latency 4 KiB", "-peers", "mpich5", "-only", "ofi", "-rows", "^ofi/latency/4KiB")
}

func TestBenchmarkComparesTwoCheckouts(t *testing.T) {
	t.Parallel()
	runBench(t, "DVM job of 4 ranks on 4 nodes against the baseline",
		"-baseline", "../../..", "-peers=", "-only", "shm,launch,dvm", "-rows", "^shm/allreduce/8B")
}

func runBench(t *testing.T, want string, args ...string) {
	t.Helper()
	if err := testcluster.Available(); err != nil {
		testcluster.Missing(t, err.Error())
	}
	args = append([]string{"run", "-trimpath", "../../../bench", "-out", t.TempDir(), "-rounds", "1"}, args...)
	out, err := exec.Command("go", args...).CombinedOutput()
	if text := string(out); err != nil || strings.Contains(text, "Problem:") || strings.Contains(text, "not measured") || !strings.Contains(text, want) {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestSkipFabricProbeReachesOpenMPIUnlessTheUserChose(t *testing.T) {
	t.Parallel()
	if fabricprobe.Variables(nil) == nil {
		t.Skip("this machine has an RDMA device or a GPU")
	}
	c := testcluster.Start(t, testcluster.Config{Nodes: 2})
	ring := testcluster.CProgram(t, peermpi.OpenMPI4(), "../../../bench/programs/c/ring.c")
	expect := func(wantBTL string, env ...string) {
		t.Helper()
		out := c.Do(t, testcluster.Cmd{Env: env, Args: []string{"srun", "--mpi=gompi", "-N2", "-n4", "sh", "-c", `echo "[$OMPI_MCA_btl]"; exec "$0"`, ring}}).OK(t)
		if strings.Count(out, "["+wantBTL+"]\n") != 4 || !strings.Contains(out, "4 ranks, sum 6\n") {
			t.Errorf("with %q, want OMPI_MCA_btl=%s and a right sum; got:\n%s", env, wantBTL, out)
		}
	}
	expect("")
	for _, host := range c.Hosts() {
		c.Root(t, host, "echo GOMPI_SKIP_FABRIC_PROBE = on >/etc/gompi/gompi.conf")
	}
	expect("^ofi,uct,openib")
	expect("self,tcp", "OMPI_MCA_btl=self,tcp")
	expect("", "GOMPI_SKIP_FABRIC_PROBE=off")
}
