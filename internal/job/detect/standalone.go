package detect

// The standalone component serves a rank of a launcher that brings its own
// process manager, and a program that no launcher started.

func (env Environment) standalone() Answer {
	m := env.manager()
	// A rank that uses the PMI socket keeps it from its children, so an open one is new.
	if m.method != PMI && env.has(TakenVariable) && env.Getenv(TakenVariable) == env.Identity() {
		return alone(asChild, "the child of a rank")
	}
	forced := env.Settings.ESS == "standalone"
	if m.method != Alone && (!m.ofSlurm || forced) {
		return env.claim(byOwnManager, m)
	}
	for _, name := range env.mpiexecSizeVariables() {
		if size, _ := env.number(name); size > 1 && !forced {
			return broken(asStrayRank, managerUnreachable(name, size))
		}
	}
	if env.has("PMI_PORT") && !forced {
		return broken(asStrayRank, pmiPortUnsupported)
	}
	// In a step, the slurm component knows that this is one of several tasks.
	if !forced && !env.inStep() && m.method == Alone {
		if rank, size := env.RankMark(); size > 1 {
			a := broken(asStrayRank, environmentCleared(rank, size))
			a.Shared = true
			return a
		}
	}
	return alone(byDefault, "no launcher")
}

// mpiexecSizeVariables names the variables that would give the size of an mpiexec's job.
func (env Environment) mpiexecSizeVariables() (names []string) {
	ofGompi := env.hasGompisMpiexecVariables()
	if !ofGompi {
		names = append(names, "OMPI_COMM_WORLD_SIZE")
	}
	// Slurm's plugins set PMI_SIZE too, and the slurm component has better advice.
	if !env.inStep() || env.has("MPI_LOCALRANKID") && !ofGompi {
		names = append(names, "PMI_SIZE")
	}
	return names
}
