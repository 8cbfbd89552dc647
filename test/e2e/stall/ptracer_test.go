//go:build e2e

package stall_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

const trace = "/tmp/prctl"

var strace = []string{"strace", "-f", "-e", "trace=prctl", "-e", "signal=none", "-o", trace}

// tracersNamed starts testdata/family on n1, and returns for each role the processes that it names
// with PR_SET_PTRACER, in order. The calls are read from the file trace.
func tracersNamed(t *testing.T, c *testcluster.Cluster, launcher ...string) map[string]string {
	t.Helper()
	p := c.Start(t, testcluster.Cmd{Host: "n1", Args: append(launcher, "-n", "2", testcluster.GoProgram(t, "./testdata/family"), input)})
	p.WaitOutput(t, "started", 3)
	named := map[string]string{}
	for _, process := range regexp.MustCompile(`started (\w+) (\d+)`).FindAllStringSubmatch(p.Stdout(), -1) {
		// Any of a Go program's threads may make the call.
		named[process[1]] = strings.TrimSpace(c.Root(t, "n1", `threads=$(ls "/proc/$1/task" | paste -sd '|')
sed -nE "s/^($threads) +prctl\(PR_SET_PTRACER, ([^ )]*).*/\2/p" `+trace+` | while read -r pid; do
	grep -saoE 'slurm-server|slurmstepd|daemon' "/proc/$pid/cmdline" || echo anyone
done | xargs`, process[2]))
	}
	c.Root(t, "n1", "touch "+input)
	p.Wait(t).OK(t)
	return named
}

func TestRanksNameTheirTracer(t *testing.T) {
	t.Parallel()
	testcluster.Need(t, "strace")
	for _, test := range []struct{ launcher, scope, rank, spawned string }{
		{"srun", "0", "slurm-server", ""},
		{"srun", "1", "slurm-server slurmstepd", "slurm-server"},
		{"gompi run", "0", "", ""},
		{"gompi run", "1", "daemon daemon", "daemon"},
	} {
		t.Run(test.launcher+" at scope "+test.scope, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Start(t, testcluster.Config{Nodes: 1})
			c.ShowSysctl(t, "n1", "yama/ptrace_scope", test.scope)
			launcher := append(strace[:len(strace):len(strace)], "gompi", "run", "--host", "localhost:3")
			if test.launcher == "srun" {
				launcher = []string{"srun", "--mpi=gompi"}
				traceSlurmd(t, c)
			}
			if got := tracersNamed(t, c, launcher...); got["rank"] != test.rank || got["spawned"] != test.spawned {
				t.Errorf("got %q, want %q for a rank and %q for a spawned one", got, test.rank, test.spawned)
			}
		})
	}
}

func traceSlurmd(t *testing.T, c *testcluster.Cluster) {
	t.Helper()
	script := `exec "$@" -p "$(pgrep -ox slurmd)" 2>&1`
	p := c.Start(t, testcluster.Cmd{Host: "n1", User: testcluster.Root, Args: append([]string{"sh", "-c", script, "sh"}, strace...)})
	p.WaitOutput(t, "attached", 1)
}
