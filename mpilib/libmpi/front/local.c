/* The functions that need no Go: any thread may call them at any time, and none waits for another's call. */
#include <string.h>
#include <time.h>

#include "front.h"

static double seconds(struct timespec t)
{
	return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

EXPORT int PMPI_Initialized(int *flag)
{
	*flag = __atomic_load_n(&gompi_front.initialized, __ATOMIC_ACQUIRE);
	return MPI_SUCCESS;
}
PROFILED(MPI_Initialized, PMPI_Initialized);

EXPORT int PMPI_Finalized(int *flag)
{
	*flag = __atomic_load_n(&gompi_front.finalized, __ATOMIC_ACQUIRE);
	return MPI_SUCCESS;
}
PROFILED(MPI_Finalized, PMPI_Finalized);

EXPORT int PMPI_Query_thread(int *provided)
{
	*provided = gompi_front.thread_level;
	return MPI_SUCCESS;
}
PROFILED(MPI_Query_thread, PMPI_Query_thread);

EXPORT int PMPI_Is_thread_main(int *flag)
{
	*flag = pthread_equal(pthread_self(), gompi_front.main_thread) != 0;
	return MPI_SUCCESS;
}
PROFILED(MPI_Is_thread_main, PMPI_Is_thread_main);

EXPORT int PMPI_Get_version(int *version, int *subversion)
{
	*version = MPI_VERSION;
	*subversion = MPI_SUBVERSION;
	return MPI_SUCCESS;
}
PROFILED(MPI_Get_version, PMPI_Get_version);

EXPORT int PMPI_Get_library_version(char *version, int *resultlen)
{
	strcpy(version, "gompi " GOMPI_RELEASE);
	*resultlen = (int)strlen(version);
	return MPI_SUCCESS;
}
PROFILED(MPI_Get_library_version, PMPI_Get_library_version);

EXPORT int PMPI_Abi_get_version(int *abi_major, int *abi_minor)
{
#ifdef MPI_ABI_VERSION
	*abi_major = MPI_ABI_VERSION;
	*abi_minor = MPI_ABI_SUBVERSION;
#else
	*abi_major = -1;
	*abi_minor = -1;
#endif
	return MPI_SUCCESS;
}
PROFILED(MPI_Abi_get_version, PMPI_Abi_get_version);

EXPORT double PMPI_Wtime(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return seconds(now);
}
PROFILED(MPI_Wtime, PMPI_Wtime);

EXPORT double PMPI_Wtick(void)
{
	struct timespec tick;
	clock_getres(CLOCK_MONOTONIC, &tick);
	return seconds(tick);
}
PROFILED(MPI_Wtick, PMPI_Wtick);

EXPORT int PMPI_Pcontrol(const int level, ...)
{
	(void)level; /* only a profiling tool gives it a meaning */
	return MPI_SUCCESS;
}
PROFILED(MPI_Pcontrol, PMPI_Pcontrol);

EXPORT MPI_Aint PMPI_Aint_add(MPI_Aint base, MPI_Aint disp)
{
	return (MPI_Aint)((uintptr_t)base + (uintptr_t)disp);
}
PROFILED(MPI_Aint_add, PMPI_Aint_add);

EXPORT MPI_Aint PMPI_Aint_diff(MPI_Aint addr1, MPI_Aint addr2)
{
	return (MPI_Aint)((uintptr_t)addr1 - (uintptr_t)addr2);
}
PROFILED(MPI_Aint_diff, PMPI_Aint_diff);

EXPORT int PMPI_Status_c2f(const MPI_Status *c_status, MPI_Fint *f_status)
{
	memcpy(f_status, c_status, sizeof *c_status);
	return MPI_SUCCESS;
}
PROFILED(MPI_Status_c2f, PMPI_Status_c2f);

EXPORT int PMPI_Status_f2c(const MPI_Fint *f_status, MPI_Status *c_status)
{
	memcpy(c_status, f_status, sizeof *c_status);
	return MPI_SUCCESS;
}
PROFILED(MPI_Status_f2c, PMPI_Status_f2c);
