/* What Slurm passes to an MPI plugin, or exports for it, without installing a header. */
#pragma once

#include <stdint.h>

#include <slurm/slurm.h>
#include <slurm/spank.h>

#if SLURM_VERSION_NUMBER < SLURM_VERSION_NUM(22, 5, 0)
#error "gompi needs Slurm 22.05 or later"
#endif

struct step_info {
	uint32_t het_job_id; /* NO_VAL unless the job is heterogeneous */
	uint32_t het_task_offset;
	slurm_step_id_t id;
	slurm_step_layout_t *layout; /* of all components together */
};

/* Slurm's struct goes on, but differently in each release. */
struct task_info {
	void *client;
	uint32_t rank;
	int local_rank;
	uint32_t local_tasks;
	uint32_t nodes;
	uint32_t node;
	uint32_t tasks;
};

extern slurm_conf_t slurm_conf;
extern int slurm_env_array_overwrite(char ***env, const char *name, const char *value);
extern void slurm_unsetenvp(char **env, const char *name);
extern int slurm_get_log_level(void);

static inline int kill_step(slurm_step_id_t id, uint16_t signal)
{
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(25, 11, 0)
	return slurm_kill_job_step(&id, signal, 0);
#elif SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 11, 0)
	return slurm_kill_job_step(id.job_id, id.step_id, signal, 0);
#else
	return slurm_kill_job_step(id.job_id, id.step_id, signal);
#endif
}
