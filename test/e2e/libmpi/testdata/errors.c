/* Errors that are returned, or given to the program's handler. The job goes on after each. */
#include <setjmp.h>

#include "check.h"

static jmp_buf escape;
static MPI_Comm blamed;

static void jump(MPI_Comm *comm, int *code, ...)
{
	blamed = *comm;
	longjmp(escape, class_of(*code));
}

static void bad_arguments(void)
{
	int n = 0;
	MPI_Datatype loose;
	MPI_Comm freed, stale;
	MPI_Group group;
	MPI_Type_contiguous(1, MPI_INT, &loose);
	MPI_Comm_dup(WORLD, &freed);
	stale = freed;
	MPI_Comm_free(&freed);
	MPI_Comm_group(WORLD, &group);
	FAILS(MPI_Send(&n, -1, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT);
	FAILS(MPI_Send(&n, 1, MPI_INT, size, 0, WORLD), MPI_ERR_RANK);
	FAILS(MPI_Send(&n, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG);
	FAILS(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
	FAILS(MPI_Send(&n, 1, loose, 0, 0, WORLD), MPI_ERR_TYPE);
	FAILS(MPI_Send(&n, 1, MPI_INT, 0, 0, stale), MPI_ERR_COMM);
	FAILS(MPI_Bsend(&n, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
	FAILS(MPI_Comm_size((MPI_Comm)group, &n), MPI_ERR_COMM);
	FAILS(MPI_Comm_size(WORLD, NULL), MPI_ERR_ARG);
	FAILS(MPI_Group_incl(group, 2, ((int[]){0, 0}), &group), MPI_ERR_RANK);
	FAILS(MPI_Cartdim_get(WORLD, &n), MPI_ERR_TOPOLOGY);
	FAILS(MPI_Bcast(&n, 1, MPI_INT, size, WORLD), MPI_ERR_ROOT);
	FAILS(MPI_Allreduce(MPI_IN_PLACE, &n, 1, MPI_FLOAT, MPI_BAND, WORLD), MPI_ERR_OP);
	CHECK(MPI_Barrier(WORLD) == MPI_SUCCESS);
}

/* Go would print its stacks for these. */
static void wild_arguments(void)
{
	int n = 0, *near_null = (int *)40;
	MPI_Datatype huge;
	FAILS(MPI_Send(near_null, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
	FAILS(MPI_Pack(&n, 1, MPI_INT, near_null, 4, &n, WORLD), MPI_ERR_BUFFER);
	FAILS(MPI_Comm_size(WORLD, near_null), MPI_ERR_ARG);
	FAILS(MPI_Dims_create(4, 2, near_null), MPI_ERR_ARG);
	FAILS(MPI_Get_processor_name((char *)near_null, &n), MPI_ERR_ARG);
	MPI_Type_vector(1 << 22, 1, 0, MPI_DOUBLE, &huge);
	huge = committed(huge);
	FAILS(MPI_Scan(MPI_IN_PLACE, &n, 1 << 22, huge, MPI_SUM, WORLD), MPI_ERR_NO_MEM);
	FAILS(MPI_Sendrecv_replace(&n, 1 << 22, huge, 0, 0, 0, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_NO_MEM);
}

static void bad_messages(void)
{
	int out[2] = {1, 2}, in[3] = {0, 0, 0};
	MPI_Request requests[2];
	MPI_Status statuses[2];
	FAILS(MPI_Sendrecv(out, 2, MPI_INT, next, 0, in, 1, MPI_INT, previous, 0, WORLD, statuses), MPI_ERR_TRUNCATE);
	CHECK(in[0] == 1 && in[1] == 0);
	FAILS(MPI_Sendrecv(out, 1, MPI_INT, next, 0, in, 1, MPI_FLOAT, previous, 0, WORLD, statuses), MPI_ERR_TYPE);
	for (int i = 0; i < 2; i++) {
		MPI_Irecv(&in[i], 1, MPI_INT, previous, i, WORLD, &requests[i]);
		MPI_Send(out, i + 1, MPI_INT, next, i, WORLD);
	}
	FAILS(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
	CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && class_of(statuses[1].MPI_ERROR) == MPI_ERR_TRUNCATE);
}

static void own_handler_and_codes(void)
{
	static int added, code;
	static MPI_Comm parent, child;
	char text[MPI_MAX_ERROR_STRING];
	int length;
	MPI_Errhandler handler;
	MPI_Add_error_class(&added);
	MPI_Add_error_code(added, &code);
	MPI_Add_error_string(code, "no convergence");
	MPI_Error_string(code, text, &length);
	CHECK(added > MPI_ERR_LASTCODE && class_of(code) == added && strcmp(text, "no convergence") == 0);

	MPI_Comm_create_errhandler(jump, &handler);
	MPI_Comm_dup(WORLD, &parent);
	MPI_Comm_set_errhandler(parent, handler);
	MPI_Errhandler_free(&handler);
	MPI_Comm_dup(parent, &child);
	switch (setjmp(escape)) {
	case 0:
		MPI_Send(&rank, 1, MPI_INT, size, 0, child);
		CHECK(!"the handler was not called");
		break;
	case MPI_ERR_RANK:
		CHECK(blamed == child);
		MPI_Comm_call_errhandler(parent, code);
		CHECK(!"the handler was not called");
		break;
	default:
		CHECK(blamed == parent);
	}
	CHECK(MPI_Barrier(child) == MPI_SUCCESS);
}

int main(void)
{
	start();
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	bad_arguments();
	wild_arguments();
	bad_messages();
	own_handler_and_codes();
	return finish();
}
