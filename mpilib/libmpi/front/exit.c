/* A program of sessions may make another at any time, so it leaves its job only when it exits. */
#include "front.h"

/* This runs after the handlers of atexit, and the destructors of whatever needs this library. */
__attribute__((destructor)) static void leave_at_exit(void)
{
	int function = __atomic_load_n(&gompi_front.exit_function, __ATOMIC_ACQUIRE);
	if (function && !gompi_forked)
		gompi_call(function, GOMPI_C, NULL, NULL);
}
