/*
 * Preloaded into MPICH when ranks outnumber CPUs. Its ch4 device has no setting that yields the CPU on an idle
 * poll, as Open MPI's mpi_yield_when_idle does, so without this it would lose a time slice for every message.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>

unsigned ucp_worker_progress(void *worker)
{
	static unsigned (*progress)(void *);

	if (!progress)
		progress = (unsigned (*)(void *))dlsym(RTLD_NEXT, "ucp_worker_progress");
	const unsigned events = progress(worker);
	if (!events)
		sched_yield();
	return events;
}
