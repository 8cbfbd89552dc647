/* The symbols of Open MPI's ABI that are not in the standard. Programs import them, and so do
 * Open MPI's own libraries for C++ and for mpi_f08, which stay in use. Some bind every name at load. */
#include "front.h"

#define UNUSED __attribute__((unused))
#define COPY_FUNCTION(name) \
	int name(UNUSED void *object, UNUSED int keyval, UNUSED void *state, UNUSED void *in, UNUSED void **out, int *flag)

static COPY_FUNCTION(copy_nothing)
{
	*flag = 0;
	return MPI_SUCCESS;
}

static COPY_FUNCTION(copy_value)
{
	*out = in;
	*flag = 1;
	return MPI_SUCCESS;
}

static int delete_nothing(UNUSED void *object, UNUSED int keyval, UNUSED void *value, UNUSED void *state)
{
	return MPI_SUCCESS;
}

/* What MPI_COMM_DUP_FN and its like stand for. */
#define ATTRIBUTE_CALLBACKS(prefix) \
	PROFILED(prefix##_NULL_COPY_FN, copy_nothing); \
	PROFILED(prefix##_DUP_FN, copy_value); \
	PROFILED(prefix##_NULL_DELETE_FN, delete_nothing)

ATTRIBUTE_CALLBACKS(OMPI_C_MPI);
ATTRIBUTE_CALLBACKS(OMPI_C_MPI_COMM);
ATTRIBUTE_CALLBACKS(OMPI_C_MPI_TYPE);
ATTRIBUTE_CALLBACKS(OMPI_C_MPI_WIN);

static int no_gpu(void)
{
	return 0;
}
PROFILED(MPIX_Query_cuda_support, no_gpu);
PROFILED(MPIX_Query_rocm_support, no_gpu);

/* The C++ library takes the addresses of these. It writes to the first, which is no valid handle here. */
EXPORT char ompi_mpi_errors_throw_exceptions[1024];
EXPORT char ompi_errcode_intern_lastused[4], ompi_errcodes_intern[120], ompi_registered_datareps[64];

#define MISSING(name) LACKED(name, "Open MPI")

MISSING(MPI_Session_set_info);
MISSING(OMPI_Affinity_str);
MISSING(ompi_attr_create_keyval);
MISSING(ompi_errhandler_create);
MISSING(ompi_errhandler_invoke);
MISSING(ompi_op_set_cxx_callback);

/* The extension for fault tolerance, in each language. */
#define MISSING_EVERYWHERE(c_name, fortran_name) \
	MISSING(MPIX_##c_name); \
	PROFILED(mpix_##fortran_name##_, PMPIX_##c_name); \
	PROFILED(pmpix_##fortran_name##_, PMPIX_##c_name); \
	PROFILED(ompix_##fortran_name##_f, PMPIX_##c_name)

MISSING_EVERYWHERE(Comm_ack_failed, comm_ack_failed);
MISSING_EVERYWHERE(Comm_agree, comm_agree);
MISSING_EVERYWHERE(Comm_failure_ack, comm_failure_ack);
MISSING_EVERYWHERE(Comm_failure_get_acked, comm_failure_get_acked);
MISSING_EVERYWHERE(Comm_get_failed, comm_get_failed);
MISSING_EVERYWHERE(Comm_iagree, comm_iagree);
MISSING_EVERYWHERE(Comm_is_revoked, comm_is_revoked);
MISSING_EVERYWHERE(Comm_revoke, comm_revoke);
MISSING_EVERYWHERE(Comm_shrink, comm_shrink);
