// Package peermpi finds the other MPI libraries on this machine and builds C programs with them, for the
// tests and the benchmark.
//
// Debian's Open MPI and MPICH are found by their suffixed commands, and the newer releases in the cache that
// ci/conda-peers fills. A built program carries its library's run path, so it needs no LD_LIBRARY_PATH.
//
// It installs nothing and starts no job.
package peermpi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Family is a line of MPI releases that share a launch protocol and settings.
type Family string

// The families.
const (
	OpenMPI Family = "Open MPI"
	MPICH   Family = "MPICH"
)

// Peer is one MPI installation, which may be absent: see Check.
type Peer struct {
	Name     string // such as openmpi4 or mpich5
	Family   Family
	Compiler string // path of mpicc
	Launcher string // path of mpiexec
	StockPMI string // the value of srun --mpi that runs it without gompi
	// Env is what its ranks need on a cluster made of network namespaces. UCX takes such nodes for one
	// machine and would use shared memory between them.
	Env []string

	source    string   // what installs it
	fortran   string   // the compiler that can read its modules, if Debian's cannot
	libraries string   // its library directory, if the loader does not search it
	link      []string // what makes Compiler use this library, if it belongs to another
}

// All returns the peers that gompi is compared with, installed or not.
func All() []Peer {
	return []Peer{OpenMPI4(), OpenMPI5(), MPICH4(), MPICH5()}
}

// Installed returns the peers that can be used.
func Installed() []Peer {
	return slices.DeleteFunc(All(), func(p Peer) bool { return p.Check() != nil })
}

// OpenMPI4 returns Debian's Open MPI.
func OpenMPI4() Peer {
	return Peer{
		Name: "openmpi4", Family: OpenMPI, StockPMI: "pmix", source: "the libopenmpi-dev package",
		Compiler: "/usr/bin/mpicc.openmpi", Launcher: "/usr/bin/mpiexec.openmpi",
	}
}

// OpenMPI5 returns conda-forge's Open MPI.
func OpenMPI5() Peer {
	return fromConda(Peer{Name: "openmpi5", Family: OpenMPI, StockPMI: "pmix"})
}

// MPICH4 returns Debian's MPICH.
func MPICH4() Peer {
	return Peer{
		Name: "mpich4", Family: MPICH, StockPMI: "pmi2", Env: []string{ucxOverTCP}, source: "the libmpich-dev package",
		Compiler: "/usr/bin/mpicc.mpich", Launcher: "/usr/bin/mpiexec.mpich",
	}
}

// MPICH5 returns conda-forge's MPICH.
func MPICH5() Peer {
	fortran := filepath.Join(CondaPrefix("gfortran"), "bin/x86_64-conda-linux-gnu-gfortran")
	return fromConda(Peer{Name: "mpich5", Family: MPICH, StockPMI: "pmi2", Env: []string{ucxOverTCP}, fortran: fortran})
}

// IntelMPI returns conda-forge's Intel MPI. That is only its runtime, so programs are built with Debian's MPICH,
// whose ABI it has.
func IntelMPI() Peer {
	p := fromConda(Peer{Name: "impi", Family: MPICH, StockPMI: "pmi2"})
	p.Compiler, p.link = MPICH4().Compiler, []string{filepath.Join(p.libraries, "libmpi.so")}
	p.Env = []string{"I_MPI_ROOT=" + CondaPrefix(p.Name), "FI_PROVIDER_PATH=" + p.libraries, "FI_PROVIDER=tcp"}
	return p
}

// MVAPICH returns conda-forge's MVAPICH, over libfabric.
func MVAPICH() Peer {
	return fromConda(Peer{Name: "mvapich", Family: MPICH, StockPMI: "pmi2", Env: []string{"MPIR_CVAR_CH4_NETMOD=ofi", "FI_PROVIDER=tcp"}})
}

const ucxOverTCP = "UCX_TLS=tcp,self"

func fromConda(p Peer) Peer {
	bin := filepath.Join(CondaPrefix(p.Name), "bin")
	p.Compiler, p.Launcher, p.source = filepath.Join(bin, "mpicc"), filepath.Join(bin, "mpiexec"), "ci/conda-peers"
	p.libraries = filepath.Join(CondaPrefix(p.Name), "lib")
	return p
}

// CondaPrefix returns where ci/conda-peers installs one of its environments, such as openmpi5 (which includes libpmix 5) or pmix3.
func CondaPrefix(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("CONDA_PEERS_DIR"), "/var/cache/gompi-peers"), name)
}

// Check returns nil if p is installed, and otherwise says what installs it.
func (p Peer) Check() error {
	if _, err := os.Stat(cmp.Or(p.libraries, p.Compiler)); err != nil {
		return fmt.Errorf("%s is not installed (it comes from %s): %w", p.Name, p.source, err)
	}
	return nil
}

// Build compiles and links the program out from args: C or Fortran sources, then any further compiler flags.
func (p Peer) Build(ctx context.Context, out string, args ...string) error {
	compiler := p.Compiler
	if strings.EqualFold(filepath.Ext(args[0]), ".f90") {
		compiler = strings.Replace(compiler, "/mpicc", "/mpifort", 1)
		args = slices.Concat(args, []string{"-Wno-error"}) // mpif.h declares more than a program uses
	}
	if p.libraries != "" {
		args = slices.Concat(args, p.link, []string{runPath(p.libraries)})
	}
	cmd := exec.CommandContext(ctx, compiler, compilerArgs(out, args)...)
	// conda-forge's wrappers name a compiler of conda's own, which is not installed.
	cmd.Env = append(os.Environ(), "OMPI_CC=cc", "MPICH_CC=cc", "OMPI_FC=gfortran", "MPICH_FC="+cmp.Or(p.fortran, "gfortran"))
	return run(cmd)
}

// Python returns the words that run a Python whose mpi4py uses p, or an error that says what is not installed.
// Each family has one build of mpi4py, for one release. The other release takes its place by preloading.
func (p Peer) Python() ([]string, error) {
	words, module := []string{"/usr/bin/python3"}, "/usr/lib/python3/dist-packages/mpi4py"
	if p.Family == MPICH {
		words, module = []string{filepath.Join(CondaPrefix("mpi4py"), "bin/python")}, filepath.Join(CondaPrefix("mpi4py"), ".complete")
	}
	if _, err := os.Stat(module); err != nil {
		return nil, fmt.Errorf("mpi4py for %s is not installed (it comes from python3-mpi4py, or ci/conda-peers): %w", p.Family, err)
	}
	switch p.Name {
	case "openmpi5":
		return append([]string{"env", "LD_PRELOAD=" + filepath.Join(p.libraries, "libmpi.so.40")}, words...), nil
	case "mpich4":
		return append([]string{"env", "LD_PRELOAD=libmpich.so.12"}, words...), nil
	}
	return words, nil
}

// BuildPMIx builds a plain PMIx client against the libpmix under a prefix, such as CondaPrefix("pmix6"), or
// against Debian's if the prefix is empty. The headers are always Debian's, since conda-forge ships none; the
// PMIx ABI is the same.
func BuildPMIx(ctx context.Context, prefix, out string, args ...string) error {
	debian, _ := filepath.Glob("/usr/lib/*/pmix2") // the pattern is well formed
	if len(debian) == 0 {
		return errors.New("pmix.h is not installed (it comes from the libpmix-dev package)")
	}
	lib := filepath.Join(cmp.Or(prefix, debian[0]), "lib")
	args = slices.Concat(args, []string{"-isystem", filepath.Join(debian[0], "include"), "-L" + lib, runPath(lib), "-lpmix"})
	return run(exec.CommandContext(ctx, "cc", compilerArgs(out, args)...))
}

func runPath(dir string) string { return "-Wl,-rpath," + dir }

func compilerArgs(out string, args []string) []string {
	return append([]string{"-O2", "-Wall", "-Wextra", "-Werror", "-o", out}, args...)
}

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
