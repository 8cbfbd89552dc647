/*
 * A SPANK plugin that imitates srun --async for a Slurm that lacks it: it calls srun's hook of
 * mpi_gompi.so inside slurmstepd, as root, and gives the tasks the environment that results.
 */
#include <dlfcn.h>
#include <string.h>

#include "../../../../slurmplugin/shim/slurm_abi.h"

SPANK_PLUGIN(async, 1)

extern char **slurm_env_array_create(void);

int slurm_spank_init_post_opt(spank_t spank, int argc, char **argv)
{
	uint16_t tasks[] = { 1, 1 };
	uint32_t ranks[] = { 0, 1 }, *tids[] = { &ranks[0], &ranks[1] };
	slurm_step_layout_t layout = { .node_list = "n[1-2]", .node_cnt = 2, .task_cnt = 2, .tasks = tasks, .tids = tids };
	struct step_info info = { .het_job_id = NO_VAL, .het_task_offset = NO_VAL, .layout = &layout };
	char wanted[2];

	if (argc != 1 || spank_remote(spank) != 1 || spank_getenv(spank, "ASYNC", wanted, sizeof(wanted)) != ESPANK_SUCCESS)
		return 0;
	void *(*prelaunch)(const struct step_info *, char ***) = dlsym(dlopen(argv[0], RTLD_LAZY), "mpi_p_client_prelaunch");
	char **env = slurm_env_array_create();
	spank_get_item(spank, S_JOB_ID, &info.id.job_id);
	info.id.step_id = NO_VAL;
	if (!prelaunch(&info, &env) || !env[0])
		return -1;
	char *value = strchr(env[0], '=');
	*value++ = '\0';
	return spank_setenv(spank, env[0], value, 1) == ESPANK_SUCCESS ? 0 : -1;
}
