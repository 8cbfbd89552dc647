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
	Name     string // openmpi4, openmpi5, mpich4 or mpich5
	Family   Family
	Compiler string // path of mpicc
	Launcher string // path of mpiexec
	StockPMI string // the value of srun --mpi that runs it without gompi
	// Env is what its ranks need on a cluster made of network namespaces. UCX takes such nodes for one
	// machine and would use shared memory between them.
	Env []string

	source    string // what installs it
	libraries string // its library directory, if the loader does not search it
}

// All returns every supported peer, installed or not.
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
	return fromConda(Peer{Name: "mpich5", Family: MPICH, StockPMI: "pmi2", Env: []string{ucxOverTCP}})
}

const ucxOverTCP = "UCX_TLS=tcp,self"

func fromConda(p Peer) Peer {
	bin := filepath.Join(CondaPrefix(p.Name), "bin")
	p.Compiler, p.Launcher, p.source = filepath.Join(bin, "mpicc"), filepath.Join(bin, "mpiexec"), "ci/conda-peers"
	p.libraries = filepath.Join(CondaPrefix(p.Name), "lib")
	return p
}

// CondaPrefix returns where ci/conda-peers installs openmpi5 (which includes libpmix 5), mpich5, pmix3 or pmix6.
func CondaPrefix(name string) string {
	return filepath.Join(cmp.Or(os.Getenv("CONDA_PEERS_DIR"), "/var/cache/gompi-peers"), name)
}

// Check returns nil if p is installed, and otherwise says what installs it.
func (p Peer) Check() error {
	if _, err := os.Stat(p.Compiler); err != nil {
		return fmt.Errorf("%s is not installed (it comes from %s): %w", p.Name, p.source, err)
	}
	return nil
}

// Build compiles and links the program out from args: C sources, then any further compiler flags.
func (p Peer) Build(ctx context.Context, out string, args ...string) error {
	if p.libraries != "" {
		args = slices.Concat(args, []string{runPath(p.libraries)})
	}
	cmd := exec.CommandContext(ctx, p.Compiler, compilerArgs(out, args)...)
	// conda-forge's wrappers name a compiler of conda's own, which is not installed.
	cmd.Env = append(os.Environ(), "OMPI_CC=cc", "MPICH_CC=cc")
	return run(cmd)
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
