//go:build e2e

package libmpi_test

import (
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

func TestSpawnPortsAndNames(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		abi      abi
		launcher string
	}{
		{standardABI(t), "srun --mpi=gompi -N2 -n3"},
		{mpichABI(), "gompi run -n 3"},
		{openMPIABI(), "srun --mpi=gompi -N2 -n3"},
	} {
		t.Run(test.abi.name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Borrow(t)
			wantPassed(t, c.Run(t, launch(test.launcher, test.abi.command(t, "spawn.c"))...), "3")
			wantPassed(t, c.Run(t, launch("gompi run -n 1", test.abi.command(t, "spawn.f90"))...), "1")
		})
	}
}

func TestParentsOutlastTheirChildren(t *testing.T) {
	t.Parallel()
	r := testcluster.Borrow(t).Run(t, launch("srun --mpi=gompi -N2 -n2", standardABI(t).command(t, "spawn.c", "late"))...)
	if r.Code != 0 || r.Stdout != "the child outlived its parents\n" {
		t.Error(r)
	}
}

func TestGoParentsReachChildrenInC(t *testing.T) {
	t.Parallel()
	parent, child := testcluster.GoProgram(t, "./testdata/goparent"), standardABI(t).command(t, "spawn.c")[0]
	if r := testcluster.Borrow(t).Srun(t, "-N2", "-n2", parent, child); r.Code != 0 || r.Stdout != "42\n42\n" {
		t.Error(r)
	}
}

func TestAnAcceptThatNobodyAnswersIsAStall(t *testing.T) {
	t.Parallel()
	args := launch("gompi run -n 1", standardABI(t).command(t, "spawn.c", "stall"))
	r := testcluster.Borrow(t).Do(t, testcluster.Cmd{Args: args, Env: []string{"GOMPI_STALL_ABORT=1s"}})
	if want := "waiting in MPI_Comm_accept on servers, " + atIn(t, "spawn.c", "accept"); r.Code == 0 || !strings.Contains(r.Stderr, want) {
		t.Errorf("no %q in: %v", want, r)
	}
}
