//go:build e2e

package security

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// wantOnlyUsersGompids checks that host runs n of them, each with the user's ids and no other.
func wantOnlyUsersGompids(t *testing.T, c *testcluster.Cluster, host string, n int) {
	t.Helper()
	found := subject.Find(c, host, "gompid")
	if len(found) != n {
		t.Errorf("want %d gompid on %s, got %v", n, host, found)
	}
	id := testcluster.User.ID()
	plain := regexp.MustCompile(fmt.Sprintf(`(?s)\nUid:(\t%d){4}\nGid:(\t%[1]d){4}\n.*\nGroups:\t(%[1]d)? *\n.*\nCapPrm:\t0+\n`, id))
	for _, p := range found {
		status, err := os.ReadFile(c.Path(host, fmt.Sprintf("/proc/%d/status", p.PID)))
		if err != nil || !plain.Match(status) {
			t.Errorf("%q on %s has more than the user's rights: %v\n%s", p.Args, host, err, status)
		}
	}
}

func TestRootsSrunForAUser(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	gate := subject.NewGate(c)
	cmd := subject.Go.Srun(t, subject.Layout+" --uid=user --gid=user", "wait", string(gate))
	cmd.User = testcluster.Root
	if r := c.Do(t, testcluster.Cmd{User: cmd.User, Args: []string{"srun", "--uid=user", "--version"}}); r.Code != 0 {
		t.Skipf("this Slurm's srun has no --uid: %v", r)
	}
	job := subject.Job{Process: c.Start(t, cmd), Gate: gate}
	job.WaitOutput(t, "ready", 4)
	for _, host := range []string{testcluster.Head, "n1", "n2"} {
		wantOnlyUsersGompids(t, c, host, 1)
	}
	job.Finish(t)
}

func TestRootsOwnJobRuns(t *testing.T) {
	t.Parallel()
	cmd := subject.Go.Srun(t, "-N2 -n2", "loop", "1")
	cmd.User = testcluster.Root
	subject.Succeeded(t, testcluster.Borrow(t).Do(t, cmd), 2)
}

// startAsync starts a cluster in which a step with ASYNC=1 gets its head as under srun --async.
func startAsync(t *testing.T) *testcluster.Cluster {
	t.Helper()
	if err := testcluster.Available(); err != nil {
		testcluster.Missing(t, err.Error())
	}
	install, err := testcluster.Installed()
	if err != nil {
		t.Fatal(err)
	}
	plugin := filepath.Join(install.Prefix, "async.so")
	build := exec.Command("cc", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-I"+testcluster.SlurmPrefix()+"/include", "-o", plugin, "testdata/async.c", "-ldl")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	stack := fmt.Sprintf("required %s %s/mpi_gompi.so\n", plugin, install.PluginDir)
	return testcluster.Start(t, testcluster.Config{Nodes: 2, Files: map[string]string{"plugstack.conf": stack}})
}

func TestStepLaunchedByADaemon(t *testing.T) {
	t.Parallel()
	c := startAsync(t)
	job := strings.TrimSpace(c.Run(t, "sh", "-c", `salloc -Q -N2 --no-shell && squeue -h -o %A`).OK(t))
	layout := "-N2 -n2 --jobid=" + job

	gate := subject.NewGate(c)
	args := append(strings.Fields("srun --mpi=gompi "+layout), "sh", "-c", `echo ready; until [ -e "$0" ]; do sleep 0.02; done`, string(gate))
	p := c.Start(t, testcluster.Cmd{Args: args, Env: []string{"ASYNC=1"}})
	p.WaitOutput(t, "ready", 2)
	for _, node := range c.Nodes {
		wantOnlyUsersGompids(t, c, node, 1)
		if ports := c.Root(t, node, "ss -Hltnp"); strings.Contains(ports, "slurmstepd") {
			t.Errorf("slurmstepd listens on %s:\n%s", node, ports)
		}
	}
	gate.Open(t)
	if r := p.Wait(t); r.Code != 0 || r.Stderr != "" {
		t.Errorf("a program that does not use MPI must run: %v", r)
	}

	for _, m := range []subject.MPI{subject.Go, subject.OpenMPI, subject.MPICH} {
		cmd := m.Srun(t, layout, "abort", "9")
		cmd.Env = append(cmd.Env, "ASYNC=1")
		subject.FailedWithoutHead(t, c.Do(t, cmd), 2, `MPI programs cannot run in step `+job+`\.\d: .*leave out --async`)
	}
	secondOnly := append(strings.Fields("srun --mpi=gompi "+layout), "sh", "-c", `[ $SLURM_PROCID = 0 ] || exec "$0"`, testcluster.GoProgram(t, "../testdata/world"))
	subject.Failed(t, c.Do(t, testcluster.Cmd{Args: secondOnly, Env: []string{"ASYNC=1"}}), "leave out --async")
	subject.Succeeded(t, c.Do(t, subject.Go.Srun(t, layout, "loop", "1")), 2)
	c.Run(t, "scancel", job).OK(t)
	c.AssertClean(t)
}
