/* What the table does not make of Fortran's interface: its special addresses, its predefined
 * callbacks, and the functions of local.c. Names and strings are passed as gfortran does. */
#include <string.h>

#include "front.h"

/* The common blocks of mpif.h. A program's own take their place. */
#ifdef GOMPI_OPEN_MPI_ABI
EXPORT int mpi_fortran_bottom_, mpi_fortran_in_place_, mpi_fortran_errcodes_ignore_;
EXPORT int mpi_fortran_unweighted_, mpi_fortran_weights_empty_;
EXPORT int mpi_fortran_status_ignore_[2], mpi_fortran_statuses_ignore_[2];
EXPORT char mpi_fortran_argv_null_, mpi_fortran_argvs_null_;
EXPORT MPI_Fint *MPI_F_STATUS_IGNORE = mpi_fortran_status_ignore_, *MPI_F_STATUSES_IGNORE = mpi_fortran_statuses_ignore_;
EXPORT MPI_Fint *MPI_F08_STATUS_IGNORE = mpi_fortran_status_ignore_, *MPI_F08_STATUSES_IGNORE = mpi_fortran_statuses_ignore_;
/* The address of a special variable, given its name in Open MPI and its place in the other ABIs. */
#define FORTRAN(name, member) ((void *)&mpi_fortran_##name##_)
#else
EXPORT struct {
	int bottom, in_place;
	MPI_Status status_ignore;
} mpipriv1_;
EXPORT struct {
	MPI_Status statuses_ignore;
	int errcodes_ignore;
} mpipriv2_;
EXPORT struct {
	char argvs_null, argv_null;
} mpiprivc_;
EXPORT int mpifcmb5_; /* MPI_UNWEIGHTED */
EXPORT MPI_Fint *MPI_F_STATUS_IGNORE = (MPI_Fint *)&mpipriv1_.status_ignore;
EXPORT MPI_Fint *MPI_F_STATUSES_IGNORE = (MPI_Fint *)&mpipriv2_.statuses_ignore;
#ifdef MPI_ABI_VERSION /* our mpi_f08 shares the blocks */
EXPORT MPI_F08_status *MPI_F08_STATUS_IGNORE = &mpipriv1_.status_ignore, *MPI_F08_STATUSES_IGNORE = &mpipriv2_.statuses_ignore;
#endif
#define FORTRAN(name, member) ((void *)&member)
#endif
EXPORT int mpifcmba_; /* MPI_BUFFER_AUTOMATIC */

intptr_t gompi_fortran_buffer(void *address)
{
	if (address == FORTRAN(bottom, mpipriv1_.bottom))
		return (intptr_t)MPI_BOTTOM;
	if (address == FORTRAN(in_place, mpipriv1_.in_place))
		return (intptr_t)MPI_IN_PLACE;
	if (address == &mpifcmba_)
		return (intptr_t)MPI_BUFFER_AUTOMATIC;
	return (intptr_t)address;
}

intptr_t gompi_fortran_status(void *address)
{
	if (address == FORTRAN(status_ignore, mpipriv1_.status_ignore) || address == FORTRAN(statuses_ignore, mpipriv2_.statuses_ignore))
		return (intptr_t)MPI_STATUS_IGNORE;
	return (intptr_t)address;
}

intptr_t gompi_fortran_spawn_array(void *address)
{
	if (address == FORTRAN(argv_null, mpiprivc_.argv_null) || address == FORTRAN(argvs_null, mpiprivc_.argvs_null))
		return (intptr_t)MPI_ARGV_NULL;
	if (address == FORTRAN(errcodes_ignore, mpipriv2_.errcodes_ignore))
		return (intptr_t)MPI_ERRCODES_IGNORE;
	return (intptr_t)address;
}

/* This serves C too, where MPICH's MPI_UNWEIGHTED is a variable and so not among the constants. */
intptr_t gompi_weights(const void *address)
{
	if (address == MPI_UNWEIGHTED || address == FORTRAN(unweighted, mpifcmb5_))
		return GOMPI_UNWEIGHTED;
	return (intptr_t)address;
}

#define UNUSED __attribute__((unused))
#define COPY_FUNCTION(name, type) \
	void name(UNUSED int *object, UNUSED int *keyval, UNUSED void *state, UNUSED type *in, UNUSED type *out, int *flag, int *ierror)

static COPY_FUNCTION(copy_nothing, void)
{
	*flag = 0;
	*ierror = MPI_SUCCESS;
}

static COPY_FUNCTION(copy_value, MPI_Aint)
{
	*out = *in;
	*flag = 1;
	*ierror = MPI_SUCCESS;
}

static COPY_FUNCTION(copy_value32, int)
{
	*out = *in;
	*flag = 1;
	*ierror = MPI_SUCCESS;
}

static void delete_nothing(UNUSED int *object, UNUSED int *keyval, UNUSED void *value, UNUSED void *state, int *ierror)
{
	*ierror = MPI_SUCCESS;
}

PROFILED(mpi_null_copy_fn_, copy_nothing);
PROFILED(mpi_null_delete_fn_, delete_nothing);
PROFILED(mpi_dup_fn_, copy_value32);
PROFILED(mpi_comm_null_copy_fn_, copy_nothing);
PROFILED(mpi_comm_null_delete_fn_, delete_nothing);
PROFILED(mpi_comm_dup_fn_, copy_value);
PROFILED(mpi_type_null_copy_fn_, copy_nothing);
PROFILED(mpi_type_null_delete_fn_, delete_nothing);
PROFILED(mpi_type_dup_fn_, copy_value);
PROFILED(mpi_win_null_copy_fn_, copy_nothing);
PROFILED(mpi_win_null_delete_fn_, delete_nothing);
PROFILED(mpi_win_dup_fn_, copy_value);

/* Only its address is used. */
EXPORT void mpi_conversion_fn_null_(void)
{
}
PROFILED(mpi_conversion_fn_null_c_, mpi_conversion_fn_null_);

intptr_t gompi_fortran_conversion(void *function)
{
	return function == (void *)mpi_conversion_fn_null_ ? 0 : (intptr_t)function;
}

EXPORT void pmpi_initialized_(int *flag, int *ierror)
{
	*ierror = PMPI_Initialized(flag);
}
PROFILED(mpi_initialized_, pmpi_initialized_);

EXPORT void pmpi_finalized_(int *flag, int *ierror)
{
	*ierror = PMPI_Finalized(flag);
}
PROFILED(mpi_finalized_, pmpi_finalized_);

EXPORT void pmpi_query_thread_(int *provided, int *ierror)
{
	*ierror = PMPI_Query_thread(provided);
}
PROFILED(mpi_query_thread_, pmpi_query_thread_);

EXPORT void pmpi_is_thread_main_(int *flag, int *ierror)
{
	*ierror = PMPI_Is_thread_main(flag);
}
PROFILED(mpi_is_thread_main_, pmpi_is_thread_main_);

EXPORT void pmpi_get_version_(int *version, int *subversion, int *ierror)
{
	*ierror = PMPI_Get_version(version, subversion);
}
PROFILED(mpi_get_version_, pmpi_get_version_);

EXPORT void pmpi_abi_get_version_(int *major, int *minor, int *ierror)
{
	*ierror = PMPI_Abi_get_version(major, minor);
}
PROFILED(mpi_abi_get_version_, pmpi_abi_get_version_);

EXPORT void pmpi_get_library_version_(char *version, int *resultlen, int *ierror, size_t room)
{
	char text[MPI_MAX_LIBRARY_VERSION_STRING];
	*ierror = PMPI_Get_library_version(text, resultlen);
	memset(version, ' ', room);
	memcpy(version, text, room < (size_t)*resultlen ? room : (size_t)*resultlen);
}
PROFILED(mpi_get_library_version_, pmpi_get_library_version_);

EXPORT double pmpi_wtime_(void)
{
	return PMPI_Wtime();
}
PROFILED(mpi_wtime_, pmpi_wtime_);

EXPORT double pmpi_wtick_(void)
{
	return PMPI_Wtick();
}
PROFILED(mpi_wtick_, pmpi_wtick_);

EXPORT void pmpi_pcontrol_(int *level)
{
	PMPI_Pcontrol(*level);
}
PROFILED(mpi_pcontrol_, pmpi_pcontrol_);

EXPORT MPI_Aint pmpi_aint_add_(MPI_Aint *base, MPI_Aint *disp)
{
	return PMPI_Aint_add(*base, *disp);
}
PROFILED(mpi_aint_add_, pmpi_aint_add_);

EXPORT MPI_Aint pmpi_aint_diff_(MPI_Aint *addr1, MPI_Aint *addr2)
{
	return PMPI_Aint_diff(*addr1, *addr2);
}
PROFILED(mpi_aint_diff_, pmpi_aint_diff_);

#ifdef GOMPI_OPEN_MPI_ABI
/* The names by which Open MPI's mpi_f08 calls these. */
PROFILED(ompi_aint_add_f, pmpi_aint_add_);
PROFILED(ompi_aint_diff_f, pmpi_aint_diff_);
PROFILED(ompi_get_library_version_f, pmpi_get_library_version_);
PROFILED(ompi_get_version_f, pmpi_get_version_);
PROFILED(ompi_pcontrol_f, pmpi_pcontrol_);
PROFILED(ompi_query_thread_f, pmpi_query_thread_);
#endif
