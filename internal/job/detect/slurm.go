package detect

// The slurm component serves a task of a Slurm step, through whichever MPI
// plugin srun chose. A batch script or an salloc shell is not a step.

func (env Environment) slurm() Answer {
	if !env.has("SLURM_JOB_ID") {
		return notMine("SLURM_JOB_ID is not set")
	}
	if !env.inStep() {
		return notMine("this is a Slurm job's script or shell, not a task that srun started")
	}
	if m := env.manager(); m.ofSlurm {
		a := env.claim(bySlurmManager, m)
		a.Host = env.Getenv("SLURMD_NODENAME")
		return a
	}
	rank, _ := env.number("SLURM_PROCID")
	tasks, err := env.number("SLURM_STEP_NUM_TASKS")
	if err != nil {
		return broken(asSlurmTask, badVariables("srun", err))
	}
	tasks = max(tasks, rank+1)
	if tasks == 1 {
		return alone(asSlurmTask, "the only task of a step")
	}
	if plugin := env.Getenv("SLURM_MPI_TYPE"); plugin != "" && plugin != "none" {
		return broken(asSlurmTask, managerStripped(rank, tasks, plugin))
	}
	a := broken(asSlurmTask, noManager(tasks))
	a.Echo = rank > 0
	return a
}

// inStep excludes the batch, extern and interactive steps, whose ids are just
// below 2^32 and so do not parse.
func (env Environment) inStep() bool {
	_, err := env.number("SLURM_STEP_ID")
	return err == nil && env.has("SLURM_PROCID")
}
