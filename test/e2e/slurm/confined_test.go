//go:build e2e

package slurm

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// TestConfined runs under the plugins with which sites confine jobs.
func TestConfined(t *testing.T) {
	t.Parallel()
	if err := testcluster.CgroupsAvailable(); err != nil {
		t.Skip(err)
	}
	container := "JobContainerType=job_container/tmpfs"
	if testcluster.SlurmRelease() >= 2511 {
		container = "NamespaceType=namespace/tmpfs"
	}
	c := testcluster.Start(t, testcluster.Config{
		Nodes: 2, CPUs: runtime.NumCPU(),
		Conf: []string{
			"ProctrackType=proctrack/cgroup", "TaskPlugin=task/cgroup,task/affinity", "SelectTypeParameters=CR_CPU_Memory",
			"DefMemPerNode=1000", "PrologFlags=Contain", container,
		},
		Files: map[string]string{
			"cgroup.conf":        "ConstrainCores=yes\nConstrainRAMSpace=yes\nConstrainSwapSpace=yes\n",
			"job_container.conf": "AutoBasePath=true\nBasePath=/run/containers\n",
		},
	})
	renewNamespaceIDs(t)
	const layout = "-O " + subject.Layout

	for _, m := range []subject.MPI{subject.Go, subject.OpenMPI, subject.MPICH} {
		t.Run(m.Name+" runs", func(t *testing.T) {
			subject.Succeeded(t, c.Do(t, m.Srun(t, layout, "loop", "1")), 4)
		})
		t.Run(m.Name+" runs out of memory", func(t *testing.T) {
			said := subject.Failed(t, c.Do(t, m.Srun(t, layout+" --mem=200M", "hog")), `rank 3 on n2 .*memory`)
			subject.Logged(t, c, strings.TrimPrefix(said, "gompi: "))
		})
	}
	t.Run("a lone task exits", func(t *testing.T) {
		subject.Failed(t, c.Do(t, subject.Go.Srun(t, layout, "exit", "0")), `rank 3 on n2 .*without finalizing`)
	})
	t.Run("gompid is in the job but not bound", func(t *testing.T) {
		gate := subject.NewGate(c)
		job := c.Start(t, subject.Go.Srun(t, fmt.Sprintf("-w n1 -n%d --cpu-bind=threads", runtime.NumCPU()), "wait", string(gate)))
		job.WaitOutput(t, "ready", runtime.NumCPU())
		inspect := func(name, script string) string {
			return c.Root(t, "n1", "cd /proc/$1; "+script, fmt.Sprint(subject.Find(c, "n1", name)[0].PID))
		}
		for _, script := range []string{"readlink ns/mnt", `grep -oE '(memory|freezer|^0):.*/step_0' cgroup`} {
			if server, rank := inspect("gompid", script), inspect("gorank", script); server != rank {
				t.Errorf("%s: gompid has %q and a rank %q", script, server, rank)
			}
		}
		const binding = "grep Cpus_allowed_list status"
		if server, rank := inspect("gompid", binding), inspect("gorank", binding); server == rank && runtime.NumCPU() > 1 {
			t.Errorf("gompid shares a rank's %s", rank)
		}
		gate.Open(t)
		subject.Succeeded(t, job.Wait(t), runtime.NumCPU())
	})
	t.Run("a spawned rank has the tasks' CPUs and limits", func(t *testing.T) {
		out := c.Run(t, "sh", "-c", `ulimit -t 777; exec srun --mpi=gompi -n1 -c$1 --cpu-bind=map_cpu:0 "$0" spawn`,
			subject.Go.Program(t), fmt.Sprint(runtime.NumCPU())).OK(t)
		for _, want := range []string{"Cpus_allowed_list: 0 ", "Max cpu time 777 "} {
			if !strings.Contains(strings.Join(strings.Fields(out), " "), want) {
				t.Errorf("want %q in:\n%s", want, out)
			}
		}
	})
	c.AssertClean(t)
}

// renewNamespaceIDs makes every later namespace count as younger than the hosts'. Linux refuses to
// bind an older mount namespace, as Slurm does with a job's. It tells age by id, and Linux 6.18
// gives each CPU its own batch of ids, so each CPU must use up the batch that it has.
func renewNamespaceIDs(t *testing.T) {
	t.Helper()
	const batch = 4096
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with this goroutine
		var allowed unix.CPUSet
		err := unix.SchedGetaffinity(0, &allowed)
		for cpu, left := 0, allowed.Count(); left > 0 && err == nil; cpu++ {
			if !allowed.IsSet(cpu) {
				continue
			}
			left--
			var one unix.CPUSet
			one.Set(cpu)
			err = unix.SchedSetaffinity(0, &one)
			for i := 0; i < batch && err == nil; i++ {
				err = unix.Unshare(unix.CLONE_NEWUTS)
			}
		}
		done <- err
	}()
	if err := <-done; err != nil {
		t.Fatal(err)
	}
}
