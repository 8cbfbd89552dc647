//go:build e2e

package libmpi_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

func TestProgramsCheckTheirResults(t *testing.T) {
	t.Parallel()
	sources := []string{"messages.c", "collectives.c", "operators.c", "datatypes.c", "objects.c", "errors.c", "throw.cc", "module.f90", "header.f"}
	for _, a := range []abi{standardABI(t), mpichABI()} {
		for _, source := range sources {
			t.Run(a.name+"/"+source, func(t *testing.T) {
				t.Parallel()
				command := a.command(t, source)
				c := testcluster.Borrow(t)
				wantPassed(t, c.Run(t, command...), "1")
				wantPassed(t, c.Run(t, launch("gompi run -n 4", command)...), "4")
				wantPassed(t, c.Run(t, launch("srun --mpi=gompi -N 3 -n 5", command)...), "5")
			})
		}
	}
	for _, source := range append(sources, "intercomm.c", "topology.c", "persistent.c", "windows.c", "windows.f90", "environment.c") {
		t.Run("openmpi/"+source, func(t *testing.T) {
			t.Parallel()
			wantPassed(t, testcluster.Borrow(t).Run(t, launch("gompi run -n 4", openMPIABI().command(t, source))...), "4")
		})
	}
}

func TestGoRanksAndCRanksShareAJob(t *testing.T) {
	t.Parallel()
	goRank, cRank := testcluster.GoProgram(t, "./testdata/gorank"), standardABI(t).command(t, "mixed.c")[0]
	const choose = `if [ $SLURM_PROCID = 0 ] || [ $SLURM_PROCID = 3 ]; then exec "$0"; else exec "$1"; fi`
	wantPassed(t, testcluster.Borrow(t).Srun(t, "-N2", "-n4", "sh", "-c", choose, cRank, goRank), "4")
}

func TestGoSurvivesWhatCProgramsDo(t *testing.T) {
	t.Parallel()
	for _, hazard := range strings.Fields("early-handler while-loading sigaction signal old-installers one-shot blocked-signal sigurg traps bound fork-before fork-after threads") {
		t.Run(hazard, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Borrow(t)
			for _, a := range []abi{standardABI(t), mpichABI()} {
				r := c.Run(t, launch("gompi run -n 2", a.command(t, "hazards.c", hazard))...)
				wantPassed(t, r, "2")
				if strings.Contains(r.Stderr, "was forked after MPI_Init") != (hazard == "fork-after") {
					t.Error(r)
				}
			}
		})
	}
}

// at returns how a message names the line of faults.c that has the comment.
func at(t *testing.T, comment string) string { return atIn(t, "faults.c", comment) }

func atIn(t *testing.T, source, comment string) string {
	lines := strings.Split(readFile(t, "testdata/"+source), "\n")
	return fmt.Sprint("at ", source, ":", 1+slices.IndexFunc(lines, func(line string) bool { return strings.HasSuffix(line, "/* "+comment+" */") }))
}

func TestAFaultEndsTheJobAndNamesItsCall(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		fault string
		code  int
		want  []string
	}{
		{"early", 1, []string{"gompi: MPI_Barrier " + at(t, "early") + ": MPI_Init has not been called"}},
		{"setenv", 1, []string{`GOMPI_STALL_ABORT cannot be "soon"`}},
		{"rank", 1, []string{"rank 1 on n2: MPI_Send " + at(t, "rank") + ": dest is 7, but the communicator has ranks 0 to 1"}},
		{"buffer", 1, []string{"rank 1 on n2: MPI_Send " + at(t, "buffer") + ": the memory at 0x"}},
		{"operator", 139, []string{"rank 1 on n2 was killed by signal 11"}},
		{"operands", 1, []string{at(t, "operands") + ": the operator needs a copy of operands that span"}},
		{"abort", 9, []string{"rank 1 on n2 called Abort with code 9"}},
		{"watchdog", 14, []string{"rank 1 on n2 called Abort with code 14"}},
		// Whether this ends as the one before or as the one after depends on where the signal finds Go.
		{"watchdog-busy", 14, []string{"rank 1 on n2 ", "Abort with code 14"}},
		{"watchdog-blocked", 14, []string{"a signal handler called MPI_Abort with code 14", "rank 1 on n2 exited with status 14"}},
		{"mismatch", 1, []string{"MPI_Allreduce " + at(t, "mismatch") + ": ranks disagree on the operator of collective 1"}},
		{"roots", 1, []string{"ranks disagree on the root of collective 1", "called Bcast of 4 bytes with root 1"}},
		{"finalize", 1, []string{"rank 0 on n1 called Barrier", "rank 1 on n2 called MPI_Finalize"}},
		{"truncated", 1, []string{"but the buffer holds 1; enlarge it, or find the length with MPI_Probe"}},
		{"deadlock", 1, []string{
			"rank 0 on n1: waiting in MPI_Recv on world from rank 1, tag 5, " + at(t, "deadlock"),
			"rank 1 on n2: waiting in MPI_Barrier on world, " + at(t, "barrier"),
			"wait cycle: rank 0 -> rank 1 -> rank 0",
		}},
	} {
		t.Run(test.fault, func(t *testing.T) {
			t.Parallel()
			cmd := testcluster.Cmd{Args: launch("srun --mpi=gompi -N2 -n2", standardABI(t).command(t, "faults.c", test.fault))}
			if test.fault == "deadlock" {
				cmd.Env = []string{"GOMPI_STALL_ABORT=2s"}
			}
			r := testcluster.Borrow(t).Do(t, cmd)
			// Slurm gives the highest code, and kills the other ranks.
			if r.Code < test.code || r.Stdout != "" || strings.Contains(r.Stderr, "goroutine") {
				t.Error(r)
			}
			for _, want := range test.want {
				if !strings.Contains(r.Stderr, want) {
					t.Errorf("no %q in: %v", want, r)
				}
			}
		})
	}
}

func TestAbortGivesTheLauncherItsCode(t *testing.T) {
	t.Parallel()
	r := testcluster.Borrow(t).Run(t, launch("gompi run -n 2", standardABI(t).command(t, "faults.c", "abort"))...)
	if r.Code != 9 {
		t.Error(r)
	}
}

func TestARankThatWorksBesideACollectiveIsNotStalled(t *testing.T) {
	t.Parallel()
	args := launch("gompi run -n 2", standardABI(t).command(t, "faults.c", "overlap"))
	wantPassed(t, testcluster.Borrow(t).Do(t, testcluster.Cmd{Args: args, Env: []string{"GOMPI_STALL_ABORT=1s"}}), "2")
}

func TestALowLimitOnAddressSpaceIsNamed(t *testing.T) {
	t.Parallel()
	program := standardABI(t).command(t, "datatypes.c")[0]
	r := testcluster.Borrow(t).Run(t, "sh", "-c", `ulimit -v 800000; exec "$0"`, program)
	if r.Code != 1 || !strings.HasPrefix(r.Stderr, "gompi: ulimit -v is 800000, but") {
		t.Error(r)
	}
}

func TestAddressSanitizerFindsNothingInTheLibrary(t *testing.T) {
	t.Parallel()
	source, err := filepath.Abs("testdata/objects.c")
	if err != nil {
		t.Fatal(err)
	}
	dir, bin := t.TempDir(), mpiPrefix(t)+"/bin/"
	mustOutput(t, dir, bin+"mpicc", "-fsanitize=address", "-o", "objects", source)
	// The sanitizer of gcc 12 crashes at random under kernels that randomize addresses widely.
	if got := mustOutput(t, dir, "setarch", "-R", bin+"mpiexec", "-n", "2", "./objects"); got != "2 ranks passed on gompi\n" {
		t.Error(got)
	}
}

func TestTheModuleAndPkgConfigBuildAProgram(t *testing.T) {
	t.Parallel()
	testcluster.Need(t, "modulecmd", "pkg-config")
	source, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	const script = `set -e
		eval "$(MODULEPATH="$0/../../share/modulefiles" modulecmd sh load gompi-libmpi)"
		test "$(command -v mpicc)" = "$0/bin/mpicc"
		cc -o by-pkg-config "$1/datatypes.c" $(pkg-config --cflags --libs gompi)
		$(mpicc -show -o by-show "$1/datatypes.c")
		echo '#include <mpi.h>' | mpicc -std=c89 -pedantic -Werror -fsyntax-only -x c -
		mpiexec -n 2 ./by-pkg-config
		mpiexec -n 3 ./by-show`
	got := mustOutput(t, t.TempDir(), "sh", "-c", script, mpiPrefix(t), source)
	if got != "2 ranks passed on gompi\n3 ranks passed on gompi\n" {
		t.Error(got)
	}
}
