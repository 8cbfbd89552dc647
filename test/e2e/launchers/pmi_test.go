//go:build e2e

package launchers

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

func TestMPICHUnderGompi(t *testing.T) {
	t.Parallel()
	for _, peer := range []peermpi.Peer{peermpi.MPICH4(), peermpi.MPICH5()} {
		t.Run(peer.Name, func(t *testing.T) {
			t.Parallel()
			program := testcluster.CProgram(t, peer, "testdata/mpich.c")
			c := testcluster.Borrow(t)
			srun := func(layout string, action ...string) testcluster.Result {
				return c.Do(t, testcluster.Cmd{Args: append(command("srun --mpi=gompi --exclusive "+layout, program), action...), Env: peer.Env})
			}
			for layout, nodes := range map[string]string{
				"-N2 -n5 --distribution=cyclic":  "0 2 4|1 3",
				"-N2 -n5 --distribution=plane=2": "0 1 4|2 3",
				"-N3 -n4 --distribution=block":   "0 1|2|3",
			} {
				assertNodes(t, srun(layout).OK(t), nodes)
			}
			const spread = "-w n[1-2] -n3 --distribution=cyclic"
			assertNodes(t, srun(spread, "names").OK(t), "0 2|1")
			assertFault(t, srun(spread, "abort"), 42, "rank 1 on n2", "42")
			assertFault(t, srun(spread, "vanish"), anyFailure, "rank 1 on n2", "without finalizing")
		})
	}
}

func TestMPICHSpawns(t *testing.T) {
	t.Parallel()
	peer := peermpi.MPICH5()
	program := testcluster.CProgram(t, peer, "testdata/mpich.c")
	c := testcluster.Borrow(t)
	r := c.Do(t, testcluster.Cmd{Args: command("srun --mpi=gompi --exclusive -N2 -n2", program, "spawn"), Env: append(peer.Env, "UCX_LOG_LEVEL=error")})
	assertNodes(t, r.OK(t), "0|1")
}

func TestSlurmsPMI2LibraryUnderGompi(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	program := filepath.Join(c.Home, "pmi2")
	if out, err := exec.Command("cc", "-Wall", "-Wextra", "-Werror", "-o", program, "testdata/pmi2.c", "-lpmi2").CombinedOutput(); err != nil {
		t.Fatalf("building with libpmi2 (Debian's libpmi2-0-dev): %v\n%s", err, out)
	}
	const srun = "srun --mpi=gompi --exclusive -w n[1-2] -n5 --distribution=cyclic"
	assertNodes(t, run(t, c, srun, program).OK(t), "0 2 4|1 3")
	assertNodes(t, run(t, c, srun, program, "spawn").OK(t), "0 2 4|1 3")
	assertFault(t, run(t, c, srun, program, "abort"), 1, "rank 1 on n2", "on purpose")
}
