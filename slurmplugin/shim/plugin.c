/* The symbols by which Slurm recognises the plugin. The hooks are in srun.c, stepd.c and task.c. */
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "shim.h"

EXPORT const char plugin_name[] = "gompi PMIx and PMI server";
EXPORT const char plugin_type[] = "mpi/gompi";
EXPORT const uint32_t plugin_version = SLURM_VERSION_NUMBER;
EXPORT const uint32_t plugin_id = 0x676f6d70; /* "gomp" */

/* `gompi doctor` reads this from the file, without loading it. */
EXPORT const char gompi_build[] = "gompi-plugin conversation=" CONVERSATION " gompid=" GOMPID_PATH;

static int marker = -1;

/*
 * A step that asks for a plugin that slurmd has not loaded leaves the node unusable, so `gompi doctor`
 * first looks for this name in /proc/net/unix. Nothing can connect to it.
 */
static void mark_loaded(void)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	int length = snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "gompi-loaded/%d", getpid());

	marker = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (bind(marker, (struct sockaddr *)&name, offsetof(struct sockaddr_un, sun_path) + 1 + length) < 0)
		close_fd(&marker);
}

/* By a variable that only srun exports, since a site may rename the program. */
bool in_srun(void)
{
	return dlsym(RTLD_DEFAULT, "sropt") != NULL;
}

EXPORT int init(void)
{
	if (strcmp(program_invocation_short_name, "slurmd") == 0)
		mark_loaded();
	apps_read_options();
	slurm_debug("gompi: plugin loaded; steps will run " GOMPID_PATH);
	return SLURM_SUCCESS;
}

EXPORT int fini(void)
{
	close_fd(&marker);
	apps_forget_options();
	stepd_finish();
	return SLURM_SUCCESS;
}

/* Settings are in gompi.conf, because mpi.conf needs Slurm's private parser types. */
EXPORT void mpi_p_conf_options(void **options, int *count)
{
	(void)options;
	(void)count;
}

EXPORT void mpi_p_conf_set(void *table)
{
	(void)table;
}

EXPORT void *mpi_p_conf_get(void)
{
	return NULL;
}

EXPORT void *mpi_p_conf_get_printable(void)
{
	return NULL;
}
