package detect

import (
	"fmt"
	"strings"

	"github.com/gompi-hpc/gompi/internal/job/rankenv"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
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
	inPMI2Step := env.inStep() && env.Getenv("SLURM_MPI_TYPE") == "pmi2"
	switch {
	case fd == rankenv.ForkedPMIFD && viaPMIx.method == PMIx && pmix.IsGompis(env.Getenv(pmix.EnvNamespace)):
		return viaPMIx
	case env.has("MPI_LOCALRANKID") && (!inPMI2Step || !env.hasGompisMpiexecVariables()):
		return manager{PMI, "MPICH's mpiexec", false}
	case inPMI2Step:
		return manager{PMI, "srun --mpi=pmi2", true}
	case viaPMIx.method == PMIx:
		return viaPMIx
	}
	return manager{PMI, "a PMI server", env.inStep()}
}

// hasGompisMpiexecVariables reports whether gompi has set the names of Open MPI's and MPICH's launchers,
// for this process or one around it. They then show no such launcher.
func (env Environment) hasGompisMpiexecVariables() bool {
	return env.has(rankenv.Rank) && env.Getenv(rankenv.Rank) == env.Getenv("OMPI_COMM_WORLD_RANK") &&
		env.Getenv(rankenv.WorldSize) == env.Getenv("OMPI_COMM_WORLD_SIZE")
}

func (env Environment) pmixManager() manager {
	namespace := env.Getenv(pmix.EnvNamespace)
	plugin, step := slurmOrigin(namespace)
	switch {
	case namespace == "" || plugin != "" && env.outerStep(plugin, step):
		return manager{}
	case plugin != "" && env.inStep():
		return manager{PMIx, "srun --mpi=" + plugin, true}
	case pmix.IsGompis(namespace):
		return manager{PMIx, "gompi", false}
	case env.has("OMPI_COMM_WORLD_RANK"):
		return manager{PMIx, "Open MPI's mpirun", false}
	}
	return manager{PMIx, "a PMIx server", false}
}

// slurmOrigin gives the MPI plugin and the "JOB.STEP" that made a namespace, if Slurm did.
func slurmOrigin(namespace string) (plugin, step string) {
	var jobID, stepID uint32
	for plugin, form := range map[string]string{"gompi": "gompi.%d.%d", "pmix": "slurm.pmix.%d.%d"} {
		if _, err := fmt.Sscanf(namespace, form, &jobID, &stepID); err == nil {
			return plugin, fmt.Sprintf("%d.%d", jobID, stepID)
		}
	}
	return "", ""
}

// outerStep reports whether step only launched the srun or sbatch that launched this process.
func (env Environment) outerStep(plugin, step string) bool {
	if selected := env.Getenv("SLURM_MPI_TYPE"); selected != "" && env.inStep() { // --mpi=none unsets it
		return !strings.HasPrefix(selected, plugin)
	}
	// The components of a heterogeneous step share the first one's namespace.
	return env.has("SLURM_JOB_ID") && !env.has("SLURM_HET_SIZE") &&
		step != env.Getenv("SLURM_JOB_ID")+"."+env.Getenv("SLURM_STEP_ID")
}

// HostVariable names a PMI rank's node, so that a test can pretend to have several.
const HostVariable = "GOMPI_INTERNAL_HOST"

// claim reads the variables of a manager.
func (env Environment) claim(c closeness, m manager) Answer {
	a := Answer{Verdict: Mine, Method: m.method, closeness: c}
	var err error
	if m.method == PMIx {
		a.Target, err = pmix.FindTarget(env.Getenv)
		a.Rank, a.Reason = int(a.Target.Proc.Rank), m.name+", through PMIx"
		a.Gompi = pmix.IsGompis(a.Target.Proc.Namespace)
	} else {
		a.FD, _ = env.number("PMI_FD")
		a.Rank, a.Size, err = env.rankAndSize("PMI_RANK", "PMI_SIZE")
		a.Reason, a.Host = m.name+", through PMI-1", env.Getenv(HostVariable)
	}
	if err != nil {
		return broken(c, badVariables(m.name, err))
	}
	return a
}

func (env Environment) rankAndSize(rankName, sizeName string) (rank, size int, err error) {
	rank, err = env.number(rankName)
	if err != nil {
		return 0, 0, err
	}
	size, err = env.number(sizeName)
	if err == nil && rank >= size {
		err = fmt.Errorf("%s is %d, but %s is %d", rankName, rank, sizeName, size)
	}
	return rank, size, err
}
