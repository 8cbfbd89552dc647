/*
 * spank_gompi.so, which is optional. It gives srun the --gompi-* options, and gives gompid each
 * task's exit status by way of mpi_gompi.so.
 *
 * An option only sets the GOMPI_* variable of the same meaning, in srun for the head and in the
 * job for the rest. The head checks the values; root code here passes them on unread.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <slurm/slurm.h>
#include <slurm/spank.h>

SPANK_PLUGIN(gompi, 1)

enum { OPTIONS = 4 };

static const char *const variables[OPTIONS] = { "GOMPI_DEBUG", "GOMPI_TRANSPORT", "GOMPI_INTERFACES", "GOMPI_STALL_REPORT" };
static char *values[OPTIONS];

static int remember(int option, const char *value, int remote)
{
	if (!value)
		return -1;
	free(values[option]);
	values[option] = strdup(value);
	return values[option] && (remote || setenv(variables[option], value, 1) == 0) ? 0 : -1;
}

static struct spank_option options[OPTIONS] = {
	{ "gompi-debug", "LEVEL", "Show what gompi does in this step: info, debug, debug2 or debug3.", 1, 0, remember },
	{ "gompi-transport", "LIST", "How Go ranks may reach each other: shm,tcp or ^shm.", 1, 1, remember },
	{ "gompi-interfaces", "LIST", "Interface names or CIDR blocks for gompi to use; ^ in front leaves them out.", 1, 2, remember },
	{ "gompi-stall", "DURATION", "Report what each rank waits for after this long with no progress, or off.", 1, 3, remember },
};

int slurm_spank_init(spank_t spank, int argc, char **argv)
{
	(void)argc;
	(void)argv;
	if (spank_context() != S_CTX_LOCAL && spank_context() != S_CTX_REMOTE)
		return 0;
	for (int i = 0; i < OPTIONS; i++)
		if (spank_option_register(spank, &options[i]) != ESPANK_SUCCESS)
			return -1;
	return 0;
}

/* Here too, because --export=NONE keeps srun's variables from the job. */
int slurm_spank_init_post_opt(spank_t spank, int argc, char **argv)
{
	(void)argc;
	(void)argv;
	for (int i = 0; i < OPTIONS; i++)
		if (spank_remote(spank) == 1 && values[i] && spank_setenv(spank, variables[i], values[i], 1) != ESPANK_SUCCESS)
			return -1;
	return 0;
}

/* Returns a function of mpi_gompi.so, or NULL if this step does not use that. */
static void *from_mpi_plugin(const char *name)
{
	void *plugin = dlopen("mpi_gompi.so", RTLD_LAZY | RTLD_NOLOAD);
	if (!plugin)
		return NULL;
	void *function = dlsym(plugin, name);
	dlclose(plugin);
	return function;
}

int slurm_spank_user_init(spank_t spank, int argc, char **argv)
{
	void (*expect_statuses)(uint32_t) = from_mpi_plugin("gompi_expect_statuses");
	uint32_t tasks;

	(void)argc;
	(void)argv;
	if (expect_statuses && spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &tasks) == ESPANK_SUCCESS)
		expect_statuses(tasks);
	return 0;
}

int slurm_spank_task_exit(spank_t spank, int argc, char **argv)
{
	void (*task_exited)(pid_t, int) = from_mpi_plugin("gompi_task_exited");
	pid_t pid;
	int status;

	(void)argc;
	(void)argv;
	if (task_exited && spank_get_item(spank, S_TASK_PID, &pid) == ESPANK_SUCCESS &&
	    spank_get_item(spank, S_TASK_EXIT_STATUS, &status) == ESPANK_SUCCESS)
		task_exited(pid, status);
	return 0;
}
