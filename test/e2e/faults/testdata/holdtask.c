/* A SPANK plugin that keeps the task HELD_TASK from the MPI plugin's hook until the file HELD_GATE exists. */
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include <slurm/spank.h>

SPANK_PLUGIN(holdtask, 1)

int slurm_spank_task_init_privileged(spank_t spank, int argc, char **argv)
{
	char held[16], gate[4096];
	uint32_t task;

	(void)argc;
	(void)argv;
	if (spank_getenv(spank, "HELD_TASK", held, sizeof(held)) || spank_getenv(spank, "HELD_GATE", gate, sizeof(gate)) ||
	    spank_get_item(spank, S_TASK_GLOBAL_ID, &task))
		return 0;
	while (task == (uint32_t)atoi(held) && access(gate, F_OK) < 0)
		usleep(10000);
	return 0;
}
