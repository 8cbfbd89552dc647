//go:build e2e

package universe

import (
	"testing"

	tc "github.com/gompi-hpc/gompi/test/testcluster"
)

// meet runs the two sides of a port as two steps.
func meet(t *testing.T, l library) (accepted, connected tc.Result) {
	c, file := tc.Borrow(t), l.name+".port"
	accepting := c.Start(t, l.command(t, "srun --mpi=gompi -w n1 -n1", "ports.c", "accept "+file))
	connected = c.Do(t, l.command(t, "srun --mpi=gompi -w n2 -n1", "ports.c", "connect "+file))
	return accepting.Wait(t), connected
}

func TestPortsJoinTwoSteps(t *testing.T) {
	each(t, []library{mpich5, own}, func(t *testing.T, l library) {
		accepted, connected := meet(t, l)
		wantOutput(t, accepted, "accept joined")
		wantOutput(t, connected, "connect joined")
	})
}

func TestOpenMPIIsToldThatPortsStayInAStep(t *testing.T) {
	each(t, []library{openMPI4, openMPI5}, func(t *testing.T, l library) {
		accepted, connected := meet(t, l)
		if accepted.Code == 0 || connected.Code == 0 {
			t.Errorf("want two failures, got %v and %v", accepted, connected)
		}
		wantSaidOnce(t, accepted, "the step has no other rank that could connect, and Open MPI's ports cannot join two steps")
		wantSaidOnce(t, connected, "names a port of another step, and Open MPI's ports cannot join two steps")
	})
}

func TestOpenMPIAcceptsARankThatAnotherThreadSpawnsLater(t *testing.T) {
	t.Parallel()
	const script = `srun --mpi=gompi -n1 "$0" late said 2>said; status=$?; cat said >&2; exit $status`
	cmd := openMPI4.launch("sh -c", script, tc.CProgram(t, openMPI4.peer, "testdata/ports.c"))
	r := tc.Borrow(t).Do(t, cmd)
	if r.OK(t) != "late joined\n" {
		t.Errorf("want the ranks to join, got %v", r)
	}
	wantSaidOnce(t, r, "gompi: ", "still waits in MPI_Comm_accept")
}
