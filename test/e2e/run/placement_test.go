//go:build e2e

package run

import (
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/hardware"
	tc "github.com/gompi-hpc/gompi/test/testcluster"
)

// affinity is a program that prints its rank, its host, the CPUs that the kernel allows it, and Go's share of them.
var affinity = []string{"sh", "-c", `echo $PMIX_RANK $(uname -n) $(sed -n 's/^Cpus_allowed_list:\t//p' /proc/self/status) $GOMAXPROCS`}

// showSockets makes sysfs on host put CPUs 0 and 1 on these sockets, and on one core if they share a socket.
func showSockets(t *testing.T, c *tc.Cluster, host string, sockets ...string) {
	c.Root(t, host, `set -e
mount -t tmpfs -o mode=755 tmpfs /sys/devices/system/cpu
cd /sys/devices/system/cpu
echo 0-1 | tee online possible >present
cpu=0
for socket; do
	mkdir -p cpu$cpu/topology
	echo $socket | tee cpu$cpu/topology/physical_package_id >cpu$cpu/topology/thread_siblings_list
	cpu=$((cpu + 1))
done`, sockets...)
}

// startTwoCPUs starts a cluster on CPUs 0 and 1. They are two sockets on n1, and two threads of one core on n2.
func startTwoCPUs(t *testing.T) *tc.Cluster {
	machine, err := hardware.Local()
	if cpus := machine.All(); err != nil || !slices.Contains(cpus, 0) || !slices.Contains(cpus, 1) {
		tc.Missing(t, "the test needs CPUs 0 and 1")
	}
	t.Parallel()
	c := tc.Start(t, tc.Config{Nodes: 2, DaemonPrefix: []string{"taskset", "-c", "0,1"}})
	showSockets(t, c, "n1", "0", "1")
	showSockets(t, c, "n2", "0", "0")
	return c
}

func TestPlacement(t *testing.T) {
	c := startTwoCPUs(t)
	run := func(options string) tc.Result {
		return c.Run(t, slices.Concat(salloc, gompiRun(strings.Fields(options)...), affinity)...)
	}
	writeFile(t, c.Home+"/ranks", "rank 0=n2 slot=0:0:1\nrank 1=n1 slot=1:0\nrank 2=n1 slot=0\n", 0o644)
	for options, want := range map[string][]string{
		"":                                     {"0 n1 0-1 1", "1 n1 0-1 1", "2 n2 0-1 1", "3 n2 0-1 1"},
		"-n 3 -x GOMAXPROCS=7":                 {"0 n1 0-1 7", "1 n1 0-1 7", "2 n2 0-1 7"},
		"--map-by ppr:1:socket":                {"0 n1 0", "1 n1 1", "2 n2 0-1"},
		"--map-by socket --rank-by node":       {"0 n1 0", "1 n2 0-1 1", "2 n1 1", "3 n2 0-1 1"},
		"--map-by slot:PE=2":                   {"0 n1 0-1"},
		"-cpus-per-proc 2 --use-hwthread-cpus": {"0 n1 0-1", "1 n2 0-1"},
		"-ppn 1 -bind-to core:1":               {"0 n1 0", "1 n2 0-1"},
		"-N 1 --cpu-set 1 --bind-to hwthread":  {"0 n1 1", "1 n2 1"},
		"--rankfile ranks":                     {"0 n2 1", "1 n1 1", "2 n1 0"},
	} {
		wantLines(t, run(options), want...)
	}
	wantFault(t, run("--bind-to l3cache"), 1, "the daemon on n1 finds no l3cache")
	wantFault(t, run("-n 2 --map-by slot:PE=2"), 1, "2 ranks do not fit", "room for 1")
	wantFault(t, run("--rankfile absent"), 1, "cannot read the rankfile")

	const shown = `gompi: n1 has 2 slots and 2 ranks
  rank 0 of program 0 is bound to socket 0, core 0, CPU 0
  rank 1 of program 0 is bound to socket 1, core 1, CPU 1
gompi: n2 has 2 slots and 1 rank
  rank 2 of program 0 is bound to socket 0, core 0, CPU 0-1
`
	if r := run("-npersocket 1 --display-map --do-not-launch"); r.OK(t) != "" || r.Stderr != shown {
		t.Errorf("want only the map, got %v", r)
	}
	if r := run("-n 1 --report-bindings"); r.OK(t) != "0 n1 0-1\n" || r.Stderr != "gompi: rank 0 on n1 is not bound\n" {
		t.Errorf("want one unbound rank, got %v", r)
	}

	// A script's controller moves into the step. MPI ranks must agree with the new order.
	c.Run(t, "sbatch", "--wait", "-N2", "-n4", "-o", "batch.out", "--wrap", "gompi run -npersocket 1 --rank-by node "+world(t)).OK(t)
	wantLines(t, c.Run(t, "cat", "batch.out"), worldLines("n1", "n2", "n1")...)

	// Logical numbers count only the CPUs that the daemon may use.
	confined := slices.Concat([]string{"taskset", "-c", "1"}, gompiRun("--cpu-set", "0"), affinity)
	wantLines(t, c.Do(t, tc.Cmd{Host: "n1", Args: confined}), "0 n1 1")
	c.AssertClean(t)
}

func TestPlacementInADVM(t *testing.T) {
	c := startTwoCPUs(t)
	dvm := func(args ...string) tc.Cmd {
		return tc.Cmd{Host: "n1", Args: append([]string{"taskset", "-c", "0,1", "gompi", "dvm"}, args...)}
	}
	c.Do(t, dvm("start")).OK(t)
	holder := c.Start(t, dvm("run", "-n", "1", "--map-by", "socket", "sh", "-c", "echo ready; until [ -e go ]; do sleep 0.05; done"))
	holder.WaitOutput(t, "ready", 1)
	wantLines(t, c.Do(t, dvm(append([]string{"run", "-n", "1", "--map-by", "socket:PE=1"}, affinity...)...)), "0 n1 1")

	// This job has a free slot, but needs both cores. It looks for the file that ends the other.
	wide := c.Start(t, dvm("run", "-n", "1", "--map-by", "slot:PE=2", "ls", "go"))
	c.Do(t, tc.Cmd{Host: "n1", Args: []string{"sh", "-c", "until gompi dvm status | grep -q waiting; do sleep 0.05; done; touch go"}}).OK(t)
	wantLines(t, holder.Wait(t), "ready")
	wantLines(t, wide.Wait(t), "go")
	c.Do(t, dvm("stop")).OK(t)
}
