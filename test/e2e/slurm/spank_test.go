//go:build e2e

package slurm

import (
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

func TestSPANK(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Config{Nodes: 2, Files: map[string]string{"plugstack.conf": "optional spank_gompi.so\n"}})

	t.Run("help", func(t *testing.T) {
		help := c.Run(t, "srun", "--help").OK(t)
		for _, option := range []string{"--gompi-debug=LEVEL", "--gompi-transport=LIST", "--gompi-interfaces=LIST", "--gompi-stall=DURATION"} {
			if !strings.Contains(help, option) {
				t.Errorf("srun --help lacks %s", option)
			}
		}
	})
	t.Run("options set variables", func(t *testing.T) {
		for _, export := range []string{"--export=ALL", "--export=NONE"} {
			got := c.Do(t, testcluster.Cmd{Env: []string{"GOMPI_TRANSPORT=shm"}, Args: []string{
				"srun", "--mpi=gompi", export, "--gompi-debug=off", "--gompi-transport=^shm", "--gompi-interfaces=eth*", "--gompi-stall=5m",
				"/usr/bin/printenv", "GOMPI_DEBUG", "GOMPI_TRANSPORT", "GOMPI_INTERFACES", "GOMPI_STALL_REPORT",
			}}).OK(t)
			if want := "off\n^shm\neth*\n5m\n"; got != want {
				t.Errorf("with %s: got %q, want %q", export, got, want)
			}
		}
	})
	t.Run("options take effect", func(t *testing.T) {
		r := c.Do(t, subject.Go.Srun(t, "-N1 -n2 --gompi-debug=debug --gompi-transport=tcp", "loop", "1"))
		for _, want := range []string{"reaches rank 1 over tcp", "all 1 nodes joined", "gompi: server on n1: "} {
			r.OK(t)
			if !strings.Contains(r.Stderr, want) {
				t.Errorf("want %q, got %v", want, r)
			}
		}
	})
	t.Run("bad value", func(t *testing.T) {
		subject.Failed(t, c.Do(t, subject.Go.Srun(t, "-N2 --gompi-stall=soon", "loop", "1")), `GOMPI_STALL_REPORT.*soon.*duration`)
	})
	t.Run("exit statuses", func(t *testing.T) {
		for _, layout := range []string{subject.Layout, "-N2 -n4 --ntasks-per-node=2 -m cyclic"} {
			subject.Failed(t, c.Do(t, subject.Go.Srun(t, layout, "exit", "17")), `rank 3 on n2 .*17`)
			subject.Failed(t, c.Do(t, subject.Go.Srun(t, layout, "killed")), `rank 3 on n2 .*(SIGKILL|signal 9)`)
		}
	})
	t.Run("other steps", func(t *testing.T) {
		c.Run(t, "srun", "--mpi=none", "-N2", "true").OK(t)
		c.Run(t, "sh", "-c", `sbatch -Q -o out --wrap 'echo end'; until grep -qs end out; do sleep 0.05; done`).OK(t)
	})
	c.AssertClean(t)
}
