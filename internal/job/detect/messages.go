package detect

import "fmt"

const (
	noSize = "aprun does not tell a rank the size of its job; set GOMPI_SIZE to the number of ranks " +
		"and GOMPI_RENDEZVOUS to a directory that all nodes share, or launch with gompi run"
	pmiPortUnsupported = "the launcher offers PMI at PMI_PORT, and gompi needs PMI_FD; rerun mpiexec without -pmi-port"
)

func noManager(tasks int) string {
	return fmt.Sprintf("this is one of %d Slurm tasks, but the step has no process manager; rerun with srun --mpi=gompi", tasks)
}

func managerStripped(rank, tasks int, plugin string) string {
	return fmt.Sprintf("task %d of %d cannot find the process manager of srun --mpi=%s; "+
		"make sure that any wrapper passes on the PMIX_* and PMI_* variables and the descriptor in PMI_FD", rank, tasks, plugin)
}

func managerUnreachable(variable string, size int) string {
	return fmt.Sprintf("%s says that this is one of %d ranks, but there is neither a PMIx server nor an open PMI_FD; "+
		"make sure that any wrapper passes them on, or set GOMPI_ESS=standalone for a job of size 1", variable, size)
}

func environmentCleared(rank, size int) string {
	return fmt.Sprintf("rank %d of %d cannot join its job: its environment was cleared, as by env -i or a container's --cleanenv; "+
		"pass on the PMIX_* and PMI_* variables, or set GOMPI_ESS=standalone there for a job of size 1", rank, size)
}

func badVariables(launcher string, err error) string {
	return fmt.Sprintf("the environment from %s is damaged: %v", launcher, err)
}

func forcedInVain(a Answer) string {
	return fmt.Sprintf("GOMPI_ESS is %s, but %s; unset GOMPI_ESS", a.Component, a.Reason)
}

func badApinfo(path string, err error) string {
	return fmt.Sprintf("cannot use PALS_APINFO %q: %v; launch with gompi run instead", path, err)
}

func noRendezvous(launcher string, size int) string {
	return fmt.Sprintf("this is one of %d ranks, but %s gives them no way to meet; "+
		"set GOMPI_RENDEZVOUS to a directory of your own that all nodes share", size, launcher)
}

func sizeTooSmall(rank, size int) string {
	return fmt.Sprintf("aprun started rank %d, but GOMPI_SIZE is %d; set it to the number of ranks", rank, size)
}
