//go:build e2e

package clients

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

func TestProcessThatAbortsIsStopped(t *testing.T) {
	t.Parallel()
	t.Run("go", func(t *testing.T) {
		t.Parallel()
		checkAbort(t, subject.Go.Program(t), nil)
	})
	for _, peer := range []peermpi.Peer{peermpi.OpenMPI4(), mpich5()} {
		t.Run(peer.Name, func(t *testing.T) {
			t.Parallel()
			checkAbort(t, testcluster.CProgram(t, peer, "testdata/abort.c"), peer.Env)
		})
	}
}

// checkAbort runs the program in a script, so that it is not the process that the launcher started.
func checkAbort(t *testing.T, program string, env []string) {
	c := testcluster.Borrow(t)
	gate := subject.NewGate(c)
	start := func(launcher string) *testcluster.Process {
		args := append(strings.Fields(launcher), "sh", "-c", `"$0" abort 42 "$1" | cat`, program, string(gate))
		return c.Start(t, testcluster.Cmd{Args: args, Env: slices.Concat(env, quickStart)})
	}
	wantAborted := func(p *testcluster.Process) {
		r := p.Wait(t)
		subject.Failed(t, r, `rank 1 on \w+ .*(?i:abort).*42`)
		if r.Code != 42 {
			t.Errorf("want exit code 42, got %v", r)
		}
	}
	stopped := func(name string) bool {
		return slices.ContainsFunc(subject.Find(c, "n2", name), func(p testcluster.Proc) bool { return p.State == "T" })
	}

	p := start("srun --mpi=gompi -w n1,n2 -n2")
	p.WaitOutput(t, "ready", 2)
	subject.Signal(t, c, testcluster.Head, "gompid", "STOP") // so that no verdict can end the rank
	gate.Open(t)
	testcluster.Eventually(t, "the process to be stopped", func() bool { return stopped(filepath.Base(program)) })
	if stopped("cat") {
		t.Error("the filter that carries its output is stopped too")
	}
	subject.Signal(t, c, testcluster.Head, "gompid", "CONT")
	wantAborted(p)

	wantAborted(start("gompi run --launcher local --host a,b -n 2"))
}
