package detect

import (
	"fmt"
	"strings"

	"github.com/gompi-hpc/gompi/internal/pmix"
)

// manager is the innermost process manager that the environment points to.
type manager struct {
	method  Method // Alone if there is none
	name    string
	ofSlurm bool
}

// manager tells live variables from those that an outer launcher left behind.
func (env Environment) manager() manager {
	viaPMIx := env.pmixManager()
	fd, err := env.number("PMI_FD")
	if err != nil || !env.InheritedSocket(fd) {
		return viaPMIx
	}
	// Launchers close what they inherit, so an open socket is the innermost one's.
	// gompi's server offers both protocols, and PMIx is the richer.
	switch {
	case env.has("MPI_LOCALRANKID"):
		return manager{PMI, "MPICH's mpiexec", false}
	case env.inStep() && env.Getenv("SLURM_MPI_TYPE") == "pmi2" && !env.underGompi(viaPMIx):
		return manager{PMI, "srun --mpi=pmi2", true}
	case viaPMIx.method == PMIx:
		return viaPMIx
	}
	return manager{PMI, "a PMI server", env.inStep()}
}

// underGompi reports whether the PMI socket came with gompi's PMIx variables.
func (env Environment) underGompi(m manager) bool {
	return m.method == PMIx && strings.HasPrefix(env.Getenv(pmix.EnvNamespace), "gompi") &&
		env.Getenv(pmix.EnvRank) == env.Getenv("PMI_RANK")
}

func (env Environment) pmixManager() manager {
	namespace := env.Getenv(pmix.EnvNamespace)
	var plugin string
	var job, step uint32
	if _, err := fmt.Sscanf(namespace, "gompi.%d.%d", &job, &step); err == nil {
		plugin = "gompi"
	} else if strings.HasPrefix(namespace, "slurm.pmix.") {
		plugin = "pmix"
	}
	selected := env.Getenv("SLURM_MPI_TYPE")
	switch {
	case namespace == "":
		return manager{}
	case plugin != "" && selected != "" && !strings.HasPrefix(selected, plugin):
		return manager{} // an outer step's
	case plugin != "" && env.inStep():
		return manager{PMIx, "srun --mpi=" + plugin, true}
	case strings.HasPrefix(namespace, "gompi"):
		return manager{PMIx, "gompi", false}
	case env.has("OMPI_COMM_WORLD_RANK"):
		return manager{PMIx, "Open MPI's mpirun", false}
	}
	return manager{PMIx, "a PMIx server", false}
}

// claim reads the variables of a manager.
func (env Environment) claim(c closeness, m manager) Answer {
	a := Answer{Verdict: Mine, Method: m.method, closeness: c}
	var err error
	if m.method == PMIx {
		a.Target, err = pmix.FindTarget(env.Getenv)
		a.Rank, a.Reason = int(a.Target.Proc.Rank), m.name+", through PMIx"
	} else {
		a.FD, _ = env.number("PMI_FD")
		a.Rank, a.Size, err = env.rankAndSize("PMI_RANK", "PMI_SIZE")
		a.Reason = m.name + ", through PMI-1"
	}
	if err != nil {
		return broken(c, badVariables(m.name, err))
	}
	return a
}

func (env Environment) rankAndSize(rankName, sizeName string) (rank, size int, err error) {
	if rank, err = env.number(rankName); err != nil {
		return 0, 0, err
	}
	if size, err = env.number(sizeName); err == nil && rank >= size {
		err = fmt.Errorf("%s is %d, but %s is %d", rankName, rank, sizeName, size)
	}
	return rank, size, err
}
