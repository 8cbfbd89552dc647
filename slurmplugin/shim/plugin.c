/* The symbols by which Slurm recognises the plugin. The hooks are in srun.c, stepd.c and task.c. */
#include "shim.h"

EXPORT const char plugin_name[] = "gompi PMIx and PMI server";
EXPORT const char plugin_type[] = "mpi/gompi";
EXPORT const uint32_t plugin_version = SLURM_VERSION_NUMBER;
EXPORT const uint32_t plugin_id = 0x676f6d70; /* "gomp" */

/* `gompi doctor` reads this from the file, without loading it. */
EXPORT const char gompi_build[] = "gompi-plugin conversation=" CONVERSATION " gompid=" GOMPID_PATH;

EXPORT int init(void)
{
	slurm_debug("gompi: plugin loaded; steps will run " GOMPID_PATH);
	return SLURM_SUCCESS;
}

EXPORT int fini(void)
{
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
