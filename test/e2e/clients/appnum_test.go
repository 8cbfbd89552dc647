//go:build e2e

package clients

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// The command runs $P. Each rank prints its number, its argument and its program's number.
type appLayout struct{ command, want string }

var appLayouts = []appLayout{
	{`srun -N2 -n2 $P a --multi-prog`, "0 a 0|1 a 0"},
	{`srun -w n3 -n1 $P a : -w n1 -n2 $P b : -w n2 -n1 $P c`, "0 a 0|1 b 1|2 b 1|3 c 2"},
	{`salloc -Q -N2 --exclusive srun -N1 -n2 $P a : -N1 -n1 $P b`, "0 a 0|1 a 0|2 b 1"},
	{`printf '# two\n1,3 %s a\n* %s b\n' $P $P >file; srun --multi -N2 -n4 file more`, "0 b 1|1 a 0|2 b 1|3 a 0"},
	// gompi does not guess what Slurm makes of an odd file.
	{`printf '0, %s a\n1 %s b\n' $P $P >file; srun -n2 --multi-prog file 2>complaint`, "0 a -1|1 b -1"},
}

func checkAppNumbers(t *testing.T, program string, env []string, layouts []appLayout) {
	c := testcluster.Borrow(t)
	env = slices.Concat(env, []string{"P=" + program, "SLURM_MPI_TYPE=gompi"})
	for _, l := range layouts {
		wantLines(t, run(t, c, env, []string{"sh", "-c", l.command}), strings.Split(l.want, "|"))
	}
}

func TestAppNumber(t *testing.T) {
	forPeers(t, acrossNodes(), func(t *testing.T, peer peermpi.Peer) {
		checkAppNumbers(t, testcluster.CProgram(t, peer, "testdata/appnum.c"), peer.Env, appLayouts)
	})
}

func TestAppNumberOverPMI2(t *testing.T) {
	t.Parallel()
	program := scratch(t, "appnum")
	if out, err := exec.Command("cc", "-Wall", "-Wextra", "-Werror", "-o", program, "testdata/appnum_pmi2.c", "-lpmi2").CombinedOutput(); err != nil {
		t.Fatalf("building with libpmi2 (Debian's libpmi2-0-dev): %v\n%s", err, out)
	}
	checkAppNumbers(t, program, nil, slices.Concat(appLayouts, []appLayout{
		// The file is rewritten while the job waits in the queue.
		{`printf '0 %s a\n1 %s b\n' $P $P >file; srun -Q --hold -n2 --multi-prog file &
		  until id=$(squeue -h -t pending -o %A); [ "$id" ]; do sleep 0.05; done
		  printf '1 x\n0 y\n' >file; scontrol release $id; wait $!`, "0 a 0|1 b 1"},
	}))
}
