//go:build e2e

package slurm

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

func needGuest(t *testing.T) {
	t.Helper()
	if !testcluster.InGuest() {
		t.Skip("this needs the version 2 cgroups and Yama of make vm-test")
	}
}

// The guest's other tests would also pass on a kernel that had neither.
func TestGuestHasCgroupV2AndYama(t *testing.T) {
	t.Parallel()
	needGuest(t)
	c := testcluster.Start(t, testcluster.Config{Nodes: 1})
	gate := subject.NewGate(c)
	// Opening a process's mem needs the same permission as ptrace and process_vm_readv.
	const readRanks = `for pid in $(pgrep -x gorank); do true </proc/$pid/mem && echo opened; done`
	const script = `[ $SLURM_PROCID = 0 ] || exec "$0" wait "$1"
		"$0" wait "$1" &
		until [ -e probe ]; do sleep 0.1; done; ` + readRanks + `; echo probed; wait $!`
	job := c.Start(t, testcluster.Cmd{Args: []string{"srun", "--mpi=gompi", "-n2", "sh", "-c", script, subject.Go.Program(t), string(gate)}})
	job.WaitOutput(t, "ready", 2)

	cgroup := c.Root(t, "n1", "cat /proc/$1/cgroup", fmt.Sprint(subject.Find(c, "n1", "gorank")[0].PID))
	if !regexp.MustCompile(`^0::/system.slice/.*/step_0/user/task_\d\n$`).MatchString(cgroup) {
		t.Errorf("a rank is not in a version 2 cgroup of its task, and that alone: %s", cgroup)
	}
	outside := c.Do(t, testcluster.Cmd{Host: "n1", Args: []string{"sh", "-c", readRanks}})
	if outside.Stdout != "" || strings.Count(outside.Stderr, "Permission denied") != 2 {
		t.Errorf("Yama must keep the user's other processes out of both ranks: %v", outside)
	}
	c.Run(t, "touch", "probe").OK(t)
	job.WaitOutput(t, "probed", 1)
	if strings.Count(job.Stdout(), "opened") != 2 {
		t.Errorf("both ranks must let their step in: %s%s", job.Stdout(), job.Stderr())
	}
	gate.Open(t)
	subject.Succeeded(t, job.Wait(t), 2)
}
