//go:build e2e

package libmpi_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

func gompiCommand(t *testing.T) string { return mpiPrefix(t) + "/../../bin/gompi" }

func TestExecRunsDebiansNetPIPEAcrossNodes(t *testing.T) {
	t.Parallel()
	testcluster.Need(t, "NPmpich2")
	r := testcluster.Borrow(t).Do(t, testcluster.Cmd{
		Args: strings.Fields("srun --mpi=gompi -N2 -n2 gompi exec NPmpich2 -i -n 3 -u 1048576 -o /dev/null"),
		Env:  []string{"GOMPI_PROFILE=on"}, // which only gompi's library prints
	})
	out := r.OK(t) + r.Stderr
	if strings.Count(out, "Integrity check passed") < 30 || strings.Contains(out, "failed") || !strings.Contains(out, "  Recv ") {
		t.Error(r)
	}
}

// conda-forge's programs find their MPI by a run path, and its MPICH has the other name.
func TestExecOverridesARunPath(t *testing.T) {
	t.Parallel()
	for _, peer := range []peermpi.Peer{peermpi.OpenMPI5(), peermpi.MPICH5()} {
		t.Run(peer.Name, func(t *testing.T) {
			t.Parallel()
			program := testcluster.CProgram(t, peer, "testdata/collectives.c", "-Wno-error", "-Wl,--disable-new-dtags,-z,now")
			c := testcluster.Borrow(t)
			wantPassed(t, c.Srun(t, "-N2", "-n3", "gompi", "exec", program), "3")
			wantPassed(t, c.Run(t, "gompi", "exec", "env", "X=1", program), "1")
		})
	}
}

func TestExecFollowsAScriptToEachProgram(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	writeFile(t, c.Home+"/wrapper.sh", "#!/bin/sh\nunset LD_PRELOAD\ncd /\n\"$@\"\necho >/dev/null\n")
	for _, a := range []abi{mpichABI(), openMPIABI()} {
		for _, source := range []string{"errors.c", "module.f90"} {
			wantPassed(t, c.Srun(t, "-N2", "-n2", "gompi", "exec", c.Home+"/wrapper.sh", a.command(t, source)[2]), "2")
		}
	}
}

// jemalloc has such a variable, of that size.
func TestExecLetsAScriptRunAProgramWithLargeThreadVariables(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeFile(t, dir+"/cache.c", `__thread char cache[2632]; int first(void) { return cache[0]; }`)
	writeFile(t, dir+"/main.c", `int first(void); int main(void) { return first(); }`)
	mustOutput(t, dir, "cc", "-shared", "-fPIC", "-ftls-model=initial-exec", "-o", "libcache.so", "cache.c")
	mustOutput(t, dir, "cc", "-o", "main", "main.c", dir+"/libcache.so")
	mustOutput(t, dir, gompiCommand(t), "exec", "env", "./main")
}

func TestExecRunsAProgramWithTheAddressSanitizer(t *testing.T) {
	t.Parallel()
	program := testcluster.CProgram(t, peermpi.MPICH4(), "testdata/datatypes.c", "-Wno-error", "-O0", "-fsanitize=address")
	// See TestAddressSanitizerFindsNothingInTheLibrary for setarch.
	wantPassed(t, testcluster.Borrow(t).Run(t, "env", "ASAN_OPTIONS=detect_leaks=0", "setarch", "-R", "gompi", "exec", program), "1")
}

func TestExecLetsAScriptRunAProgramWithASanitizer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// A child must not inherit the room that its parent's sanitizer needed.
	writeFile(t, dir+"/plain.c", `int system(const char *); int main(void) { return system("echo $GLIBC_TUNABLES"); }`)
	ring, err := filepath.Abs("../../../bench/programs/c/ring.c")
	if err != nil {
		t.Fatal(err)
	}
	for _, sanitizer := range []string{"-fsanitize=thread", "-fsanitize=leak"} {
		mustOutput(t, dir, "cc", sanitizer, "-o", "plain", "plain.c")
		mustOutput(t, dir, peermpi.MPICH4().Compiler, sanitizer, "-o", "ring", ring)
		// See TestAddressSanitizerFindsNothingInTheLibrary for setarch.
		got := mustOutput(t, dir, "setarch", "-R", gompiCommand(t), "exec", "sh", "-c", "./plain && ./ring")
		if want := "glibc.rtld.optional_static_tls=4096\n1 ranks, sum 0\n"; got != want {
			t.Errorf("%s: got %q, want %q", sanitizer, got, want)
		}
	}
}

func TestExecRunsMPICHsVersionCommand(t *testing.T) {
	t.Parallel()
	testcluster.Need(t, "mpichversion")
	// Anything before the first line would be the loader's warning of a symbol's size.
	got := strings.Join(strings.Fields(mustOutput(t, ".", gompiCommand(t), "exec", "mpichversion")), " ")
	if !strings.HasPrefix(got, "MPICH Version: 4.0 ") || !strings.Contains(got, "Device: gompi ") {
		t.Error(got)
	}
}

func TestExecFindsAnMPIThatOnlyALibraryNeeds(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeFile(t, dir+"/solver.c", `#include <mpi.h>
		int solve(void) { int flag; return MPI_Initialized(&flag); }`)
	writeFile(t, dir+"/main.c", `int solve(void), system(const char *); int main(void) { return solve() || system("echo $LD_PRELOAD,$LD_AUDIT"); }`)
	mustOutput(t, dir, peermpi.MPICH4().Compiler, "-shared", "-fPIC", "-o", "libsolver.so", "solver.c")
	mustOutput(t, dir, "cc", "-o", "main", "main.c", dir+"/libsolver.so")
	for _, words := range []string{"exec ./main", "exec -- ./main"} {
		got := mustOutput(t, dir, gompiCommand(t), strings.Fields(words)...)
		if !strings.HasSuffix(got, "/libmpich.so.12,\n") || strings.Count(got, "\n") != 1 {
			t.Errorf("%s: got %q, want one run with the front preloaded and no auditor", words, got)
		}
	}
}

// A launcher ends its ranks by that signal if it is killed itself.
func TestExecKeepsTheParentDeathSignal(t *testing.T) {
	t.Parallel()
	for _, words := range []string{"exec setpriv --dump", "exec -- setpriv --dump"} {
		got := mustOutput(t, ".", "setpriv", append([]string{"--pdeathsig", "KILL", gompiCommand(t)}, strings.Fields(words)...)...)
		if !strings.Contains(got, "Parent death signal: KILL") {
			t.Errorf("%s: %s", words, got)
		}
	}
}

func TestExecReplacesALibraryThatIsOpenedByALink(t *testing.T) {
	t.Parallel()
	const script = `
import ctypes
mpi, version = ctypes.CDLL("libmpi.so"), ctypes.create_string_buffer(8192)
mpi.MPI_Init(None, None)
mpi.MPI_Get_library_version(version, ctypes.byref(ctypes.c_int()))
mpi.MPI_Finalize()
print("1 ranks passed on", version.value[:5].decode())`
	wantPassed(t, testcluster.Borrow(t).Run(t, "gompi", "exec", python(t, peermpi.OpenMPI4()), "-c", script), "1")
}

func TestExecNeedsNoOpenMPIInstalled(t *testing.T) {
	t.Parallel()
	dir, err := testcluster.MkdirTemp("uninstalled")
	if err != nil {
		t.Fatal(err)
	}
	testcluster.Need(t, "mpicxx.openmpi")
	source, err := filepath.Abs("testdata/throw.cc")
	if err != nil {
		t.Fatal(err)
	}
	mustOutput(t, dir, "mpicxx.openmpi", "-o", "program", source, "-Wl,--no-as-needed,-z,now", "-lmpi_usempi_ignore_tkr", "-lmpi_mpifh")
	const script = `set -e
		libraries=$(dirname "$(realpath /usr/lib/*/libmpi.so.40)")
		mkdir /tmp/hidden; mount -t tmpfs none /tmp/hidden; mkdir /tmp/hidden/upper /tmp/hidden/work
		mount -t overlay none -o "lowerdir=$libraries,upperdir=/tmp/hidden/upper,workdir=/tmp/hidden/work" "$libraries"
		rm "$libraries"/libmpi[._]* "$libraries"/libopen-*
		ldd "$1" | grep -c "libmpi.* not found"
		"$0" exec "$1"
		"$0" exec env "$1"
		umount /tmp/hidden; rmdir /tmp/hidden`
	got := testcluster.Borrow(t).Root(t, testcluster.Head, `unshare -m sh -c "$@"`, script, gompiCommand(t), dir+"/program")
	if want := "4\n1 ranks passed on gompi\n1 ranks passed on gompi"; strings.TrimSpace(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnMPIThatExecMissesDoesNotStart(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	for _, a := range []abi{mpichABI(), openMPIABI()} {
		r := c.Srun(t, "-n1", "gompi", "exec", "env", "-u", "LD_AUDIT", a.command(t, "errors.c")[2])
		if r.Code == 0 || strings.Contains(r.Stdout, "passed") || !strings.Contains(r.Stderr, "gompi_exec_could_not_replace_this_MPI") {
			t.Error(r)
		}
	}
}

func python(t *testing.T, peer peermpi.Peer) string {
	t.Helper()
	words, err := peer.Python()
	if err != nil {
		testcluster.MissingFromConda(t, err.Error())
	}
	return words[0]
}

func TestExecRunsPythonWithEitherMpi4py(t *testing.T) {
	t.Parallel()
	const script = `
from array import array
from mpi4py import MPI
world = MPI.COMM_WORLD.Dup()
rank, size = world.rank, world.size
long = [rank] * 100000
assert world.sendrecv(long, (rank + 1) % size) == [(rank - 1) % size] * 100000
assert world.bcast({"root": rank}, root=1) == {"root": 1}
assert world.allgather(rank) == list(range(size))
assert world.allreduce(1) == size
total = array("d", [1, 2])
world.Allreduce(MPI.IN_PLACE, total)
assert list(total) == [size, 2 * size]
if rank == 0:
    print(size, "ranks passed on", MPI.Get_library_version()[:5])`
	for _, peer := range []peermpi.Peer{peermpi.OpenMPI4(), peermpi.MPICH5()} {
		t.Run(peer.Name, func(t *testing.T) {
			t.Parallel()
			wantPassed(t, testcluster.Borrow(t).Srun(t, "-N2", "-n3", "gompi", "exec", python(t, peer), "-c", script), "3")
		})
	}
}

func TestExecEndsAPythonThatHasTwoMPIs(t *testing.T) {
	t.Parallel()
	script := "import ctypes; ctypes.CDLL('libmpi_abi.so.1'); from mpi4py import MPI; print('ran')"
	r := testcluster.Borrow(t).Run(t, "gompi", "exec", python(t, peermpi.OpenMPI4()), "-c", script)
	if r.Code != 1 || r.Stdout != "" || !strings.Contains(r.Stderr, "has loaded a second MPI") {
		t.Error(r)
	}
}

func TestExecRefusesWhatWouldKeepItsOwnMPI(t *testing.T) {
	t.Parallel()
	dir, err := testcluster.MkdirTemp("refused")
	if err != nil {
		t.Fatal(err)
	}
	file := func(name string) string { return filepath.Join(dir, name) }
	writeFile(t, file("own.c"), `int puts(const char *); int MPI_Init(void) { return puts("ran"); } int main(void) { MPI_Init(); }`)
	mustOutput(t, dir, "cc", "-o", "own", "own.c")
	mustOutput(t, dir, "cc", "-static", "-o", "static", "own.c")
	mustOutput(t, dir, "cc", "-Wl,--dynamic-linker=/lib/ld-musl-x86_64.so.1", "-o", "musl", "own.c")
	mustOutput(t, dir, "cc", "-shared", "-Dmain=unused", "-Wl,-soname,libmpi.so.20", "-o", "libmpi.so.20", "own.c")
	writeFile(t, file("old.c"), `int MPI_Init(void); int main(void) { MPI_Init(); }`)
	mustOutput(t, dir, "cc", "-o", "old", "old.c", "libmpi.so.20", "-Wl,-rpath,"+dir)
	writeFile(t, file("setgid"), readFile(t, mpichABI().command(t, "datatypes.c")[2]))
	if err := os.Chmod(file("setgid"), 0o755|os.ModeSetgid); err != nil {
		t.Fatal(err)
	}

	c := testcluster.Borrow(t)
	for program, reason := range map[string]string{
		file("static"):  "it is linked statically",
		file("musl"):    "its loader is /lib/ld-musl",
		file("own"):     "it needs none of",
		file("old"):     "it needs none of",
		file("setgid"):  "it is setuid or setgid",
		file("nothing"): "no such file",
	} {
		r := c.Run(t, "gompi", "exec", program)
		if r.Code != 1 || r.Stdout != "" || !strings.HasPrefix(r.Stderr, "gompi: cannot run "+program) || !strings.Contains(r.Stderr, reason) {
			t.Errorf("want %q: %v", reason, r)
		}
	}

	r := c.Run(t, "gompi", "exec", "env", file("old"))
	if r.Code != 1 || r.Stdout != "" || !strings.Contains(r.Stderr, "libmpi.so.20, whose ABI gompi's MPI library lacks") {
		t.Error(r)
	}

	// A child of a program under gompi exec inherits the front.
	r = c.Run(t, "env", "LD_PRELOAD="+mpiPrefix(t)+"/lib/libmpi.so.12", openMPIABI().command(t, "errors.c")[2])
	if r.Code != 1 || !strings.Contains(r.Stderr, "this process has loaded a second MPI") {
		t.Error(r)
	}
}
