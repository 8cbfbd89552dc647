//go:build e2e

package universe

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	tc "github.com/gompi-hpc/gompi/test/testcluster"
)

// sixSlots is two on each of three nodes.
const sixSlots = "salloc --quiet --nodelist=n[1-3] --ntasks-per-node=2 "

func TestPoolOfMpi4py(t *testing.T) {
	t.Parallel()
	python, err := openMPI4.peer.Python()
	if err != nil {
		tc.Missing(t, err.Error())
	}
	c := tc.Borrow(t)
	script, err := os.ReadFile("testdata/pool.py")
	if err == nil {
		err = os.WriteFile(c.Home+"/pool.py", script, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	wantOutput(t, c.Do(t, openMPI4.launch(sixSlots+"gompi run -n 1", append(python, "pool.py")...)), "universe 6 workers n1 n2 n2 n3 n3")
}

// The second spawn goes to a host whose server has ended, or is just ending.
func TestSpawnFillsTheSlots(t *testing.T) {
	each(t, []library{openMPI5, mpich5, own}, func(t *testing.T, l library) {
		r := tc.Borrow(t).Do(t, l.command(t, "salloc --quiet --nodelist=n[1-2] --ntasks=3 gompi run -n 1", "spawner.c", "0 1 host=n2 wdir=/usr"))
		wantOutput(t, r, "universe 3: n1 n2, 0 left out", "universe 3: n2/usr, 0 left out")
	})
}

func TestGoRanksFillTheSlots(t *testing.T) {
	t.Parallel()
	c, program := tc.Borrow(t), tc.GoProgram(t, "./testdata/gopool")
	run := func(command string) tc.Result {
		return c.Run(t, strings.Fields(strings.Replace(command, "POOL", program, 1))...)
	}
	wantOutput(t, run(sixSlots+"gompi run -n 2 POOL"), "universe 6: n1 n1 n2 n2 n3 n3")
	wantOutput(t, run(sixSlots+"gompi run -n 1 -usize 4 POOL n3:2 localhost"), "universe 4: n1 n3 n3 n1")
	wantOutput(t, run("env GOMPI_UNIVERSE_SIZE=4 srun --mpi=gompi -w n1,n2 -n2 POOL"), "universe 4: n1 n2 n1 n2")
	subject.Failed(t, run("gompi run -usize INFINITE POOL"), "usize")

	// The servers of so many hosts connect to each other, and not through the controller.
	many := run("gompi run --launcher local --host h[1-11] -n 9 POOL")
	wantOutput(t, many, "universe 11:"+strings.Repeat(" head", 11))

	// In a batch script, the controller is itself a task of a step.
	c.Run(t, "sbatch", "--wait", "--nodelist=n[2-3]", "--ntasks-per-node=2", "-o", "batch.out", "--wrap", "gompi run -n 1 "+program).OK(t)
	wantOutput(t, run("cat batch.out"), "universe 4: n2 n2 n3 n3")

	const inDVM = `gompi dvm start >/dev/null && gompi dvm run -n 1 "$0" && gompi dvm run --host n2,n3:1 -n 1 "$0" && gompi dvm run -n 6 true && gompi dvm stop >/dev/null`
	r := c.Run(t, append(strings.Fields(sixSlots), "sh", "-c", inDVM, program)...)
	wantOutput(t, r, "universe 6: n1 n1 n2 n2 n3 n3", "universe 3: n2 n2 n3")
}

func TestSpawnedRanksShareTheCPUs(t *testing.T) {
	t.Parallel()
	c, program := tc.Borrow(t), tc.GoProgram(t, "./testdata/gopool")
	half := fmt.Sprintf(" [%d]", max(runtime.GOMAXPROCS(0)/2, 1))
	for options, want := range map[string]string{"": " []" + half + half + half, "-x GOMAXPROCS=7": " [7] [7] [7] [7]"} {
		args := strings.Fields("gompi run --launcher local --host a:2,b:2 -n 1 -x SHOW=GOMAXPROCS " + options)
		wantOutput(t, c.Run(t, append(args, program)...), "universe 4:"+want)
	}
}

func TestSpareHostThatCannotBeUsed(t *testing.T) {
	t.Parallel()
	c := tc.Borrow(t)
	const launcher = "salloc --quiet --nodelist=n1 gompi run --host n1:2,n4:2 -n 1"
	wantOutput(t, c.Do(t, own.command(t, launcher, "spawner.c", "1")), "universe 4: n1, 0 left out")
	subject.Failed(t, c.Do(t, own.command(t, launcher, "spawner.c", "2")), "cannot start a daemon on n4")
}

func TestSpawnedRankFailsOnASpareHost(t *testing.T) {
	t.Parallel()
	r := tc.Borrow(t).Do(t, own.command(t, sixSlots+"gompi run -n 1", "spawner.c", "1 host=n3 exit=7"))
	subject.Failed(t, r, "rank 0 of spawned job .* on n3 exited with status 7")
}

// Open MPI passes on none of these keys.
func TestReservedKeys(t *testing.T) {
	each(t, []library{mpich5, own}, func(t *testing.T, l library) {
		program := tc.CProgram(t, l.peer, "testdata/spawner.c")
		args := "8 soft=1:8:2 host=n2:2,n3 arch=" + runtime.GOARCH + " path=/absent:" + filepath.Dir(program) + " command=" + filepath.Base(program)
		wantOutput(t, tc.Borrow(t).Do(t, l.command(t, sixSlots+"gompi run -n 1", "spawner.c", args)), "universe 6: n2 n2 n3, 5 left out")
	})
}

func TestRefusedKeysAreNamed(t *testing.T) {
	t.Parallel()
	c := tc.Borrow(t)
	const args = "1 file=x 1 arch=vax host=n2 1 wdir=/absent 1 host=n4 1 soft=2:3 1 file=x 1 bind_to=core host=n2"
	r := c.Do(t, mpich5.command(t, sixSlots+"gompi run -n 1 -x GO_ON=1", "spawner.c", args))
	if want := strings.Repeat("failed\n", 6) + "universe 6: n2, 0 left out\n"; r.OK(t) != want {
		t.Errorf("want the output %q, got %v", want, r)
	}
	wantSaidOnce(t, r, "rank 0 on n1 cannot spawn: the info key file is not supported", "on n2: the info key arch is vax",
		"cannot enter /absent (the info key wdir", "the info key host names n4", "the info key soft", "cannot use the info key bind_to")

	r = c.Do(t, openMPI4.command(t, "srun --mpi=gompi -n1", "spawner.c", "1 hostfile=x"))
	wantSaidOnce(t, r, "cannot spawn: the info key hostfile is not supported")
	subject.Failed(t, c.Do(t, own.command(t, "gompi run -n 1", "spawner.c", "1 file=x")), "the info key file is not supported")
}
