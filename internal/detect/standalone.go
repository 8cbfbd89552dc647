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
	for _, name := range [...]string{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"} {
		// Slurm's plugins set PMI_SIZE too, and the slurm component has better advice.
		if size, _ := env.number(name); size > 1 && !forced && (name != "PMI_SIZE" || !env.inStep() || env.has("MPI_LOCALRANKID")) {
			return broken(asStrayRank, managerUnreachable(name, size))
		}
	}
	if env.has("PMI_PORT") && !forced {
		return broken(asStrayRank, pmiPortUnsupported)
	}
	return alone(byDefault, "no launcher")
}
