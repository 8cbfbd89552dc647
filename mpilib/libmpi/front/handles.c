/* Handles as integers. Only those of Open MPI's that are predefined change on the way. */
#include "front.h"

intptr_t gompi_handle_from_int(int kind, int number)
{
	if (number >= 0 && number < GOMPI_HANDLE_NUMBERS && gompi_handles[kind][number])
		return gompi_handles[kind][number];
	return number;
}

int gompi_handle_to_int(int kind, intptr_t handle)
{
	for (int number = 0; handle && number < GOMPI_HANDLE_NUMBERS; number++)
		if (gompi_handles[kind][number] == handle)
			return number;
	return (int)handle;
}
