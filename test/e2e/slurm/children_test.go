//go:build e2e

package slurm

import (
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// With --wait-for-children a task lasts until its cgroup is empty.
func TestWaitForChildren(t *testing.T) {
	t.Parallel()
	needSlurm(t, 2505, "srun --wait-for-children")
	needGuest(t)
	c := testcluster.Start(t, testcluster.Config{Nodes: 2})
	// run has each task run a script, in which "$@" is the program.
	run := func(t *testing.T, m subject.MPI, script string, args ...string) testcluster.Result {
		srun := strings.Fields("srun --mpi=gompi --wait-for-children " + subject.Layout)
		return c.Do(t, testcluster.Cmd{Env: m.Env, Args: slices.Concat(srun, []string{"sh", "-c", script, "sh", m.Program(t)}, args)})
	}
	const afterTheScript = `(while kill -0 $$ 2>/dev/null; do sleep 0.1; done; sleep 1; exec "$@") &`

	t.Run("no MPI", func(t *testing.T) {
		r := run(t, subject.Go, `set -- echo late; `+afterTheScript)
		if r.OK(t) != strings.Repeat("late\n", 4) || r.Stderr != "" {
			t.Error(r)
		}
	})
	t.Run("no children", func(t *testing.T) {
		r := run(t, subject.Go, `exec "$@"`, "loop", "1")
		subject.Succeeded(t, r, 4)
		if r.Stderr != "" {
			t.Error(r)
		}
	})
	for _, m := range []subject.MPI{subject.Go, subject.OpenMPI, subject.MPICH} {
		t.Run(m.Name+" outlives its script", func(t *testing.T) {
			subject.Succeeded(t, run(t, m, afterTheScript, "loop", "1"), 4)
		})
		t.Run(m.Name+" dies before its child", func(t *testing.T) {
			subject.Failed(t, run(t, m, `sleep 600 & exec "$@"`, "killed"), `rank 3 on n2 `)
		})
	}
	t.Run("a rank dies after its script", func(t *testing.T) {
		subject.Failed(t, run(t, subject.Go, afterTheScript, "killed"), `rank 3 on n2 `)
	})
	t.Run("a task never calls init", func(t *testing.T) {
		subject.Failed(t, run(t, subject.Go, `[ $SLURM_PROCID != 0 ] || set -- true; `+afterTheScript, "loop", "1"), `rank 0 on n1 `)
	})
	c.AssertClean(t)
}
