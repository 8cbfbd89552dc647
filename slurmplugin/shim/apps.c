/*
 * What srun knows of the programs of a step, from which the head works out MPI_APPNUM,
 * and the servers when a rank has ended.
 * Slurm passes none of it to an MPI plugin. Whatever cannot be found out is left unsaid.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shim.h"

static bool options_known;
static bool multi_prog;
static char *multi_prog_text;
static bool wait_for_children;
static char *command;

/* Returns the NUL-terminated string with this index in a file, which the caller frees, or NULL. */
static char *read_string(const char *path, int index)
{
	FILE *file = fopen(path, "re");
	char *text = NULL;
	size_t room = 0;

	if (!file)
		return NULL;
	while (index >= 0 && getdelim(&text, &room, '\0', file) >= 0)
		index--;
	fclose(file);
	if (index < 0)
		return text;
	free(text);
	return NULL;
}

/*
 * srun loads the plugin just after it has parsed its options and read the --multi-prog file,
 * its first operand. By the time of the launch the user may have rewritten that file.
 */
void apps_read_options(void)
{
	bool (*is_set)(void *options, const char *name) = dlsym(RTLD_DEFAULT, "slurm_option_isset");
	void *options = dlsym(RTLD_DEFAULT, "opt");
	struct stat file;

	options_known = in_srun() && is_set && options;
	wait_for_children = options_known && is_set(options, "wait-for-children");
	multi_prog = options_known && is_set(options, "multi-prog");
	if (!multi_prog) {
		if (options_known && is_set(options, "mpi"))
			command = read_string("/proc/self/cmdline", optind);
		return;
	}
	char *path = read_string("/proc/self/cmdline", optind);
	if (path && stat(path, &file) == 0 && S_ISREG(file.st_mode))
		multi_prog_text = read_string(path, 0);
	free(path);
}

void apps_forget_options(void)
{
	free(multi_prog_text);
	multi_prog_text = NULL;
	free(command);
	command = NULL;
}

/* Returns the step's command, or NULL if only the site's MpiDefault has chosen gompi. */
const char *apps_command(void)
{
	return command;
}

bool apps_wait_for_children(void)
{
	return wait_for_children;
}

struct component apps_find_component(const struct step_info *info)
{
	struct component component = { .id = info->id, .size = info->layout->task_cnt };

	if (info->het_task_offset == NO_VAL)
		return component;
	/* The layout in info is that of all components together, so ask the controller. */
	slurm_step_layout_t *own = slurm_job_step_layout_get(&component.id);
	component.first = info->het_task_offset;
	component.size = own ? own->task_cnt : 0;
	if (own)
		slurm_job_step_layout_free(own);
	return component;
}

void apps_describe(struct params *params, const struct component *components, int count)
{
	if (multi_prog)
		params_add(params, "multi-prog=%s", multi_prog_text ? multi_prog_text : "");
	else if (options_known)
		for (int i = 0; i < count; i++)
			params_add(params, "component=%u,%u", components[i].first, components[i].size);
}
