//go:build e2e && amd64

// Package arch tests other architectures from an x86-64 machine, under qemu-user. The emulator checks instructions,
// layouts and page sizes, but not a weaker memory order, since it runs on this machine's.
package arch

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

var everything = flag.Bool("architectures", false, "also run what only make architectures runs")

// skipUnlessEverything leaves out a test that compiles much for another architecture, which takes minutes.
func skipUnlessEverything(t *testing.T) {
	t.Helper()
	if !*everything {
		t.Skip("make architectures runs this")
	}
}

// 386 programs run natively.
var emulators = map[string]string{"arm64": "qemu-aarch64", "s390x": "qemu-s390x"}

// foreign are the architectures that cannot share a job with x86-64. s390x stays on one node, because qemu-user
// garbles the list of network interfaces when the byte orders differ.
var foreign = []struct {
	arch, difference string
	nodes            int
}{{"s390x", "big-endian", 1}, {"386", "32-bit", 2}}

// forArch runs a command in the checkout, with the go command set to build for arch.
func forArch(arch string, args ...string) (string, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = "../../..", append(os.Environ(), "CGO_ENABLED=0", "GOARCH="+arch, "GOFLAGS=-trimpath -buildvcs=false", "MAKEFLAGS=")
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGINT} // for when this test runs out of time
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("GOARCH=%s %s: %w\n%s", arch, cmd, err, out)
	}
	return string(out), nil
}

func TestEverythingCrossBuildsForArm64(t *testing.T) {
	t.Parallel()
	skipUnlessEverything(t)
	testcluster.Need(t, "aarch64-linux-gnu-gcc", "qemu-aarch64")
	dir := t.TempDir()
	// Slurm's headers suit any architecture, but the C library's beside them do not.
	const script = `mkdir "$1/include"; ln -s "$2/include/slurm" "$1/include"
		make all BUILD="$1" CC=aarch64-linux-gnu-gcc SLURM_PREFIX="$1"
		go build ./examples/... ./mpilib/...
		qemu-aarch64 "$1/bin/gompi" --version
		readelf --file-header "$1"/bin/* "$1"/lib/*.so | grep Machine:`
	out, err := forArch("arm64", "sh", "-ec", script, "sh", dir, testcluster.SlurmPrefix())
	if err != nil {
		t.Fatal(err)
	}
	if files := strings.Count(out, "Machine:"); files < 5 || strings.Count(out, "AArch64") != files {
		t.Errorf("not everything was built for arm64:\n%s", out)
	}
}

// Tests that start ranks as processes execute their own binary, so the kernel must know the emulator. Since Linux
// 6.7 a user namespace can have its own table of them, which leaves the machine's alone.
const withEmulator = `mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
	printf %s ":aarch64:M:18:\xb7\x00::$(command -v qemu-aarch64):" >/proc/sys/fs/binfmt_misc/register
	exec "$@"`

func TestLibraryOnArm64With64KiBPages(t *testing.T) {
	t.Parallel()
	testcluster.Need(t, "qemu-aarch64")
	inNamespace := []string{"unshare", "--user", "--map-root-user", "--mount", "sh", "-ec", withEmulator, "sh", "env", "QEMU_PAGESIZE=65536"}
	if _, err := forArch("arm64", append(inNamespace, "true")...); err != nil {
		t.Skipf("this kernel has no private binfmt_misc: %v", err)
	}
	// These have assembly, or depend on the size of a page.
	packages := []string{"./mpilib/internal/cache", "./mpilib/internal/reduce", "./mpilib/internal/transport/shm", "./mpilib/internal/coll/board"}
	patterns := packages
	if *everything {
		packages = append(packages, "./mpilib/mpi")
		patterns = []string{"./mpilib/..."}
	}
	out, err := forArch("arm64", slices.Concat(inNamespace, []string{"go", "test", "-short", "-count=1", "-timeout=12m", "-vet=off"}, patterns)...)
	if err != nil {
		t.Fatal(err)
	}
	for _, pkg := range packages {
		if !regexp.MustCompile(`(?m)^ok\s+\S+` + strings.TrimPrefix(pkg, ".") + `\s`).MatchString(out) {
			t.Errorf("%s was not tested:\n%s", pkg, out)
		}
	}
}

var mixedPrograms sync.Map // architecture → func() (string, error)

// mixedCommand returns the command line of the mixed program as built for arch.
func mixedCommand(t *testing.T, arch string) string {
	t.Helper()
	if emulators[arch] != "" {
		testcluster.Need(t, emulators[arch])
	}
	once, _ := mixedPrograms.LoadOrStore(arch, sync.OnceValues(func() (string, error) {
		dir, err := testcluster.MkdirTemp(arch)
		if err == nil {
			_, err = forArch(arch, "go", "build", "-o", dir, "./test/e2e/arch/testdata/mixed")
		}
		return filepath.Join(dir, "mixed"), err
	}))
	program, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return emulators[arch] + " " + program
}

// runMixed runs one rank of each architecture given, in blocks over the nodes.
func runMixed(t *testing.T, c *testcluster.Cluster, nodes int, archs ...string) testcluster.Result {
	t.Helper()
	var programs strings.Builder
	for rank, arch := range archs {
		fmt.Fprintln(&programs, rank, mixedCommand(t, arch))
	}
	file := filepath.Join(c.Home, "programs.conf")
	if err := os.WriteFile(file, []byte(programs.String()), 0o644); err != nil {
		t.Fatal(err)
	}
	return c.Do(t, testcluster.Cmd{
		Args: []string{"srun", "--mpi=gompi", fmt.Sprint("-N", nodes), "--nodelist=" + strings.Join(c.Nodes[:nodes], ","),
			fmt.Sprint("-n", len(archs)), fmt.Sprint("--distribution=plane=", len(archs)/nodes), "--multi-prog", file},
		Env: []string{"GOMPI_DEBUG=debug"},
	})
}

func TestAmd64AndArm64ShareAJob(t *testing.T) {
	t.Parallel()
	r := runMixed(t, testcluster.Borrow(t), 2, "amd64", "arm64", "amd64", "arm64")
	if got, want := r.OK(t), "right: amd64 arm64 amd64 arm64\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for _, want := range []string{"rank 0 on n1: reaches rank 1 over shm", "rank 1 on n1: reaches rank 2 over tcp"} {
		if !strings.Contains(r.Stderr, want) {
			t.Errorf("no %q in:\n%s", want, r.Stderr)
		}
	}
}

func TestOtherByteOrdersAndWordSizes(t *testing.T) {
	t.Parallel()
	skipUnlessEverything(t)
	for _, f := range foreign {
		t.Run(f.arch, func(t *testing.T) {
			c := testcluster.Borrow(t)
			got := runMixed(t, c, f.nodes, f.arch, f.arch, f.arch, f.arch).OK(t)
			if want := "right:" + strings.Repeat(" "+f.arch, 4) + "\n"; got != want {
				t.Errorf("among themselves: got %q, want %q", got, want)
			}
			for nodes := 1; nodes <= f.nodes; nodes++ {
				r := runMixed(t, c, nodes, "amd64", f.arch)
				refusal := regexp.MustCompile(fmt.Sprintf(`gompi: .*rank 1 on n%d.*%s`, nodes, f.difference))
				if r.Code == 0 || r.Stdout != "" || strings.Contains(r.Stderr, "GARBAGE") || !refusal.MatchString(r.Stderr) {
					t.Errorf("with x86-64 on %d nodes, want a refusal that matches %s: %v", nodes, refusal, r)
				}
				t.Log(refusal.FindString(r.Stderr))
			}
		})
	}
}
