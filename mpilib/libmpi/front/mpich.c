/* The symbols of MPICH's ABI that are not in the standard. Programs and MPICH's own Fortran
 * and C++ libraries import them, and some bind every name at load. */
#include "front.h"

static int unweighted, weights_empty;
EXPORT int *const MPI_UNWEIGHTED = &unweighted;
EXPORT int *const MPI_WEIGHTS_EMPTY = &weights_empty;
/* What the mpi_f08 of MPICH 4.0 passes for those two. */
EXPORT int *MPIR_C_MPI_UNWEIGHTED = &unweighted, *MPIR_C_MPI_WEIGHTS_EMPTY = &weights_empty;
static char all_handles;
EXPORT const MPI_T_pvar_handle MPI_T_PVAR_ALL_HANDLES = (MPI_T_pvar_handle)&all_handles;

/* The variables of MPICH's mpi_f08, for C to compare with. */
EXPORT MPI_F08_status MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
EXPORT MPI_F08_status *MPI_F08_STATUS_IGNORE = &MPIR_F08_MPI_STATUS_IGNORE_OBJ;
EXPORT MPI_F08_status *MPI_F08_STATUSES_IGNORE = &MPIR_F08_MPI_STATUSES_IGNORE_OBJ;

EXPORT int MPIR_fortran_true = 1, MPIR_fortran_false = 0;

/* What the mpichversion of MPICH 4.0 prints. It holds copies, so none may be longer than MPICH's own. */
EXPORT const char MPII_Version_string[] = "4.0", MPII_Version_device[] = "gompi";
EXPORT const char MPII_Version_ABI[] = "", MPII_Version_date[] = "", MPII_Version_configure[] = "", MPII_Version_custom[] = "";
EXPORT const char MPII_Version_CC[] = "", MPII_Version_CXX[] = "", MPII_Version_F77[] = "", MPII_Version_FC[] = "";

/* What MPI_COMM_DUP_FN and its like stand for. */
EXPORT int MPIR_Dup_fn(MPI_Comm comm, int keyval, void *state, void *in, void *out, int *flag)
{
	(void)comm;
	(void)keyval;
	(void)state;
	*(void **)out = in;
	*flag = 1;
	return MPI_SUCCESS;
}

static int no_gpu(void)
{
	return 0;
}
PROFILED(MPIX_Query_cuda_support, no_gpu);
PROFILED(PMPIX_Query_cuda_support, no_gpu);
PROFILED(MPIX_Query_hip_support, no_gpu);
PROFILED(PMPIX_Query_hip_support, no_gpu);
PROFILED(MPIX_Query_ze_support, no_gpu);
PROFILED(PMPIX_Query_ze_support, no_gpu);

/* MPICH had these before the standard did. */
#define RENAMED(name, function) \
	EXPORT int P##name(int code) \
	{ \
		return P##function(code); \
	} \
	PROFILED(name, P##name)

RENAMED(MPIX_Delete_error_class, MPI_Remove_error_class);
RENAMED(MPIX_Delete_error_code, MPI_Remove_error_code);
RENAMED(MPIX_Delete_error_string, MPI_Remove_error_string);

#define MISSING(name) LACKED(name, "MPICH")

MISSING(MPII_Comm_get_attr);
MISSING(MPII_Comm_set_attr);
MISSING(MPII_Errhandler_set_cxx);
MISSING(MPII_Grequest_set_lang_f77);
MISSING(MPII_Keyval_set_proxy);
MISSING(MPII_Op_set_cxx);
MISSING(MPII_Type_get_attr);
MISSING(MPII_Type_set_attr);
MISSING(MPII_Win_get_attr);
MISSING(MPII_Win_set_attr);
MISSING(MPIX_Allreduce_enqueue);
MISSING(MPIX_Allreduce_enqueue_c);
MISSING(MPIX_Comm_agree);
MISSING(MPIX_Comm_create_errhandler_x);
MISSING(MPIX_Comm_failure_ack);
MISSING(MPIX_Comm_failure_get_acked);
MISSING(MPIX_Comm_get_failed);
MISSING(MPIX_Comm_get_stream);
MISSING(MPIX_Comm_revoke);
MISSING(MPIX_Comm_shrink);
MISSING(MPIX_Comm_test_threadcomm);
MISSING(MPIX_File_create_errhandler_x);
MISSING(MPIX_GPU_query_support);
MISSING(MPIX_Info_set_hex);
MISSING(MPIX_Irecv_enqueue);
MISSING(MPIX_Irecv_enqueue_c);
MISSING(MPIX_Isend_enqueue);
MISSING(MPIX_Isend_enqueue_c);
MISSING(MPIX_Op_create_x);
MISSING(MPIX_Recv_enqueue);
MISSING(MPIX_Recv_enqueue_c);
MISSING(MPIX_Request_is_complete);
MISSING(MPIX_Send_enqueue);
MISSING(MPIX_Send_enqueue_c);
MISSING(MPIX_Session_create_errhandler_x);
MISSING(MPIX_Start_progress_thread);
MISSING(MPIX_Stop_progress_thread);
MISSING(MPIX_Stream_comm_create);
MISSING(MPIX_Stream_comm_create_multiplex);
MISSING(MPIX_Stream_create);
MISSING(MPIX_Stream_free);
MISSING(MPIX_Stream_irecv);
MISSING(MPIX_Stream_irecv_c);
MISSING(MPIX_Stream_isend);
MISSING(MPIX_Stream_isend_c);
MISSING(MPIX_Stream_progress);
MISSING(MPIX_Stream_recv);
MISSING(MPIX_Stream_recv_c);
MISSING(MPIX_Stream_send);
MISSING(MPIX_Stream_send_c);
MISSING(MPIX_Threadcomm_finish);
MISSING(MPIX_Threadcomm_free);
MISSING(MPIX_Threadcomm_init);
MISSING(MPIX_Threadcomm_start);
MISSING(MPIX_Wait_enqueue);
MISSING(MPIX_Waitall_enqueue);
MISSING(MPIX_Win_create_errhandler_x);
