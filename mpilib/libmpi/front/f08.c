/* What Fortran 2008 adds that is not in the table: statuses in its form, and MPI_F_sync_reg.
 * A status has the same bytes in every language. */
#include <string.h>

#include "front.h"

static int copy_status(const void *from, void *to)
{
	memcpy(to, from, sizeof(MPI_Status));
	return MPI_SUCCESS;
}

EXPORT int PMPI_Status_c2f08(const MPI_Status *c_status, MPI_F08_status *f08_status)
{
	return copy_status(c_status, f08_status);
}
PROFILED(MPI_Status_c2f08, PMPI_Status_c2f08);

EXPORT int PMPI_Status_f082c(const MPI_F08_status *f08_status, MPI_Status *c_status)
{
	return copy_status(f08_status, c_status);
}
PROFILED(MPI_Status_f082c, PMPI_Status_f082c);

EXPORT int PMPI_Status_f082f(const MPI_F08_status *f08_status, MPI_Fint *f_status)
{
	return copy_status(f08_status, f_status);
}
PROFILED(MPI_Status_f082f, PMPI_Status_f082f);

EXPORT int PMPI_Status_f2f08(const MPI_Fint *f_status, MPI_F08_status *f08_status)
{
	return copy_status(f_status, f08_status);
}
PROFILED(MPI_Status_f2f08, PMPI_Status_f2f08);

static void copy_status_in_fortran(const void *from, void *to, int *ierror)
{
	copy_status(from, to);
	if (ierror)
		*ierror = MPI_SUCCESS;
}
PROFILED(mpi_status_f082f_, copy_status_in_fortran);
PROFILED(pmpi_status_f082f_, copy_status_in_fortran);
PROFILED(mpi_status_f2f08_, copy_status_in_fortran);
PROFILED(pmpi_status_f2f08_, copy_status_in_fortran);

/* It does its work by being a call that the program's compiler cannot see into. */
EXPORT void pmpi_f_sync_reg_(void *buf)
{
	(void)buf;
}
PROFILED(mpi_f_sync_reg_, pmpi_f_sync_reg_);
