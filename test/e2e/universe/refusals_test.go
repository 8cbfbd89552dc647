//go:build e2e

package universe

import (
	"strings"
	"testing"

	tc "github.com/gompi-hpc/gompi/test/testcluster"
)

var launchers = []string{"srun --mpi=gompi -w n1 -n2", "gompi run --launcher local --host n1:2"}

func TestSecondProgramOfARankIsExplainedOnce(t *testing.T) {
	each(t, []library{openMPI4, mpich4}, func(t *testing.T, l library) {
		c := tc.Borrow(t)
		for _, launcher := range launchers {
			r := c.Do(t, l.command(t, launcher, "ports.c", "second"))
			if r.OK(t) != strings.Repeat("the second program failed\n", 2) {
				t.Errorf("want both ranks to go on, got %v", r)
			}
			wantSaidOnce(t, r, "gompi: ", "on n1 cannot call MPI_Init: the rank is already running an MPI program")
		}
	})
}

func TestWrapperThatClosesDescriptors(t *testing.T) {
	const twice = `import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]) or subprocess.call(sys.argv[1:]))`
	each(t, []library{mpich4, mpich5}, func(t *testing.T, l library) {
		c, program := tc.Borrow(t), tc.CProgram(t, l.peer, "testdata/ports.c")
		for _, launcher := range launchers {
			cmd := l.launch(launcher, "python3", "-c", twice, program)
			wantSaidOnce(t, c.Do(t, cmd), "has closed PMI_FD; if so, set GOMPI_PMI_PORT=on")
			cmd.Env = append(cmd.Env, "GOMPI_PMI_PORT=on")
			wantOutput(t, c.Do(t, cmd), "rank 0 of 2", "rank 1 of 2", "rank 0 of 2", "rank 1 of 2")
		}
	})
}

func TestPythonThatRaisesWhenMPICHFails(t *testing.T) {
	t.Parallel()
	const checked = `import subprocess, sys; subprocess.run(sys.argv[1:], check=True)`
	c, program := tc.Borrow(t), tc.CProgram(t, mpich4.peer, "testdata/ports.c")
	for _, launcher := range launchers {
		r := c.Do(t, mpich4.launch(launcher, "python3", "-c", checked, program))
		wantSaidOnce(t, r, "Python's subprocess has closed PMI_FD, so set GOMPI_PMI_PORT=on")
		r = c.Do(t, mpich4.launch(launcher, "false"))
		if r.Code != 1 || strings.Contains(r.Stderr, "PMI_FD") {
			t.Errorf("want a failure with no word of MPICH, got %v", r)
		}
	}
}

func TestSpawnThroughPMIPort(t *testing.T) {
	t.Parallel()
	r := tc.Borrow(t).Do(t, mpich5.command(t, "env GOMPI_PMI_PORT=on srun --mpi=gompi -w n1 -n1", "spawner.c", "1"))
	wantOutput(t, r, "universe 1: n1, 0 left out")
}
