/* The Fortran subroutines that only Open MPI's ABI needs from us. */
#include <string.h>

#include "front.h"

#define ALL_NAMES(name, target) \
	PROFILED(mpi_##name##_, target); \
	PROFILED(pmpi_##name##_, target); \
	PROFILED(ompi_##name##_f, target)

/* The module mpi_f08 lays a status out as mpif.h does. */
static void copy_status(const int *from, int *to, int *ierror)
{
	memcpy(to, from, sizeof(MPI_Status));
	*ierror = MPI_SUCCESS;
}
ALL_NAMES(status_f082f, copy_status);
ALL_NAMES(status_f2f08, copy_status);

/* The call itself keeps the compiler from holding the buffer in registers. */
static void do_nothing(void)
{
}
ALL_NAMES(f_sync_reg, do_nothing);
