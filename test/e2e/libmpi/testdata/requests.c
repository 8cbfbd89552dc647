/* Partitioned messages, MPI_Isendrecv, attached buffers, generalised requests, and asking after several requests. */
#include <unistd.h>

#include "check.h"

enum { LONG = 1 << 18 }; /* ints in a message that does not leave before its receive */

static int count_of(MPI_Status *status)
{
	int count;
	MPI_Get_count(status, MPI_INT, &count);
	return count;
}

/* The sides cut the message differently, and the receiver spaces it out. */
static void partitioned(MPI_Comm comm, int to, int from)
{
	int out[24] = {0}, in[48], flag;
	MPI_Request send, receive;
	MPI_Status status;
	MPI_Psend_init(out, 4, 6, MPI_INT, to, 3, comm, MPI_INFO_NULL, &send);
	MPI_Precv_init(in, 3, 8, spaced_int(), from, 3, comm, MPI_INFO_NULL, &receive);
	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < 24; i++)
			out[i] = 100 * round + i;
		MPI_Start(&receive);
		MPI_Start(&send);
		MPI_Pready_list(2, (int[]){3, 2}, send);
		for (flag = 0; !flag;)
			MPI_Parrived(receive, 2, &flag);
		CHECK(in[2 * 16] == out[16] && in[2 * 23] == out[23]);
		MPI_Parrived(receive, 1, &flag);
		CHECK(!flag);
		MPI_Barrier(comm);
		MPI_Pready_range(0, 1, send);
		MPI_Wait(&send, MPI_STATUS_IGNORE);
		MPI_Wait(&receive, &status);
		CHECK(status.MPI_SOURCE == from && status.MPI_TAG == 3 && count_of(&status) == 24);
		for (int i = 0; i < 24; i++)
			CHECK(in[2 * i] == out[i]);
	}
	MPI_Request_free(&send);
	MPI_Request_free(&receive);
}

static void partitioned_between_groups(void)
{
	MPI_Comm half, both;
	int pairs = size / 2;
	MPI_Comm_split(WORLD, rank < 2 * pairs ? rank % 2 : MPI_UNDEFINED, rank, &half);
	if (half == MPI_COMM_NULL)
		return;
	MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &both);
	partitioned(both, rank / 2, rank / 2);

	int got;
	MPI_Request request;
	MPI_Status status;
	MPI_Isendrecv(&rank, 1, MPI_INT, rank / 2, 0, &got, 1, MPI_INT, MPI_ANY_SOURCE, 0, both, &request);
	MPI_Wait(&request, &status);
	CHECK(got == (rank ^ 1) && status.MPI_SOURCE == rank / 2);
}

/* Requests with one tag pair up in the order of their making, not of their starts. The third has no partitions. */
static void partitioned_with_one_tag(void)
{
	int out[3] = {10, 11, 12}, in[3] = {0};
	MPI_Request r[6];
	for (int i = 0; i < 3; i++) {
		MPI_Psend_init(out + i, i < 2, 1, MPI_INT, next, 4, WORLD, MPI_INFO_NULL, r + i);
		MPI_Precv_init(in + i, i < 2, 1, MPI_INT, previous, 4, WORLD, MPI_INFO_NULL, r + 3 + i);
	}
	MPI_Startall(6, r);
	MPI_Pready(0, r[1]);
	MPI_Pready(0, r[0]);
	MPI_Waitall(6, r, MPI_STATUSES_IGNORE);
	CHECK(in[0] == 10 && in[1] == 11 && in[2] == 0);
	for (int i = 0; i < 6; i++)
		MPI_Request_free(r + i);
}

static void partitioned_mistakes(void)
{
	int n[2] = {0}, flag;
	MPI_Request r;
	FAILS(MPI_Precv_init(n, 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_INFO_NULL, &r), MPI_ERR_RANK);
	FAILS(MPI_Precv_init(n, 1, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD, MPI_INFO_NULL, &r), MPI_ERR_TAG);
	FAILS(MPI_Psend_init(n, -1, 1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &r), MPI_ERR_ARG);
	MPI_Psend_init(n, 2, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_INFO_NULL, &r);
	FAILS(MPI_Pready(0, r), MPI_ERR_REQUEST);
	MPI_Start(&r);
	FAILS(MPI_Pready(2, r), MPI_ERR_ARG);
	FAILS(MPI_Parrived(r, 0, &flag), MPI_ERR_REQUEST);
	MPI_Pready(0, r);
	FAILS(MPI_Pready(0, r), MPI_ERR_ARG);
	MPI_Pready(1, r);
	CHECK(MPI_Wait(&r, MPI_STATUS_IGNORE) == MPI_SUCCESS);
	MPI_Request_free(&r);
}

static void exchanges(void)
{
	static int data[LONG];
	int got;
	MPI_Request r[2];
	MPI_Status status[2];
	data[LONG - 1] = rank;
	MPI_Isendrecv(&rank, 1, MPI_INT, previous, 1, &got, 1, MPI_INT, next, 1, WORLD, r);
	MPI_Isendrecv_replace(data, LONG, MPI_INT, next, 2, MPI_ANY_SOURCE, 2, WORLD, r + 1);
	MPI_Waitall(2, r, status);
	CHECK(got == next && data[LONG - 1] == previous);
	CHECK(status[1].MPI_SOURCE == previous && status[1].MPI_TAG == 2 && count_of(status + 1) == LONG);

	MPI_Isendrecv(data, 2, MPI_INT, next, 1, &got, 1, MPI_INT, previous, 1, WORLD, r);
	FAILS(MPI_Wait(r, status), MPI_ERR_TRUNCATE);
	MPI_Isendrecv_replace(&got, 1, MPI_INT, MPI_PROC_NULL, 1, MPI_PROC_NULL, 1, WORLD, r);
	MPI_Wait(r, status);
	CHECK(status->MPI_SOURCE == MPI_PROC_NULL && count_of(status) == 0);
}

static void buffers(void)
{
	static int data[LONG], room[LONG];
	int flag, bytes;
	void *address;
	MPI_Comm dup;
	MPI_Request flushes[2];
	MPI_Comm_dup(WORLD, &dup);
	MPI_Comm_attach_buffer(dup, room, sizeof room);
	FAILS(MPI_Comm_attach_buffer(dup, room, sizeof room), MPI_ERR_BUFFER);
	FAILS(MPI_Bsend(data, 1, MPI_INT, next, 0, WORLD), MPI_ERR_BUFFER);
	MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
	CHECK(MPI_Bsend(data, LONG, MPI_INT, next, 0, dup) == MPI_SUCCESS);
	FAILS(MPI_Bsend(data, LONG, MPI_INT, next, 0, dup), MPI_ERR_BUFFER);
	for (int i = 0; i < 2; i++)
		CHECK(MPI_Bsend(data, LONG, MPI_INT, next, 0, WORLD) == MPI_SUCCESS);
	MPI_Comm_iflush_buffer(dup, flushes);
	MPI_Buffer_iflush(flushes + 1);
	MPI_Test(flushes, &flag, MPI_STATUS_IGNORE);
	CHECK(!flag);
	MPI_Barrier(WORLD);

	MPI_Recv(data, LONG, MPI_INT, previous, 0, dup, MPI_STATUS_IGNORE);
	MPI_Wait(flushes, MPI_STATUS_IGNORE);
	MPI_Test(flushes + 1, &flag, MPI_STATUS_IGNORE);
	CHECK(!flag && MPI_Bsend(data, LONG, MPI_INT, next, 0, dup) == MPI_SUCCESS);
	MPI_Barrier(WORLD);

	for (int i = 0; i < 3; i++)
		MPI_Recv(data, LONG, MPI_INT, previous, 0, i ? WORLD : dup, MPI_STATUS_IGNORE);
	MPI_Buffer_flush();
	MPI_Comm_flush_buffer(dup);
	MPI_Wait(flushes + 1, MPI_STATUS_IGNORE);
	MPI_Comm_detach_buffer(dup, &address, &bytes);
	CHECK(address == room && bytes == sizeof room);
	MPI_Buffer_detach(&address, &bytes);
	CHECK(address == MPI_BUFFER_AUTOMATIC);
	MPI_Comm_free(&dup);
}

static void buffer_of_a_session(void)
{
	int got, bytes;
	void *address;
	MPI_Session session;
	MPI_Group all;
	MPI_Comm comm;
	MPI_Request flush;
	MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
	MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
	MPI_Comm_create_from_group(all, "buffers", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
	MPI_Session_attach_buffer(session, MPI_BUFFER_AUTOMATIC, 0);
	FAILS(MPI_Bsend(&rank, 1, MPI_INT, next, 0, WORLD), MPI_ERR_BUFFER);
	MPI_Bsend(&rank, 1, MPI_INT, next, 0, comm);
	MPI_Session_iflush_buffer(session, &flush);
	MPI_Recv(&got, 1, MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE);
	MPI_Wait(&flush, MPI_STATUS_IGNORE);
	MPI_Session_flush_buffer(session);
	MPI_Session_detach_buffer(session, &address, &bytes);
	CHECK(got == previous && address == MPI_BUFFER_AUTOMATIC);
	MPI_Comm_free(&comm);
	MPI_Session_finalize(&session);
}

static void add(void *in, void *inout, int *length, MPI_Datatype *type)
{
	(void)length, (void)type;
	*(int *)inout += *(int *)in;
}

/* The last rank cannot end the second before rank 0 has run the operator for the first. */
static void start_two_sums(int sums[2], MPI_Request r[2])
{
	MPI_Op op;
	MPI_Op_create(add, 1, &op);
	for (int i = 0; i < 2; i++) {
		sums[i] = 1;
		MPI_Iallreduce(MPI_IN_PLACE, sums + i, 1, MPI_INT, op, WORLD, r + i);
	}
	MPI_Op_free(&op);
}

static void a_flush_runs_no_operator(void)
{
	static int data[LONG];
	int sums[2], bytes;
	void *address;
	MPI_Request r[3];
	MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
	MPI_Bsend(data, LONG, MPI_INT, next, 0, WORLD);
	start_two_sums(sums, r);
	MPI_Buffer_iflush(r + 2);
	usleep(50000); /* as a rule the operator is now wanted while only the flush waits */
	MPI_Recv(data, LONG, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
	MPI_Waitall(3, r, MPI_STATUSES_IGNORE);
	CHECK(sums[0] == size && sums[1] == size);
	MPI_Buffer_detach(&address, &bytes);
}

static void polling_runs_operators(void)
{
	int sums[2], n = 1, arrived = 0, *cell;
	MPI_Request r[2], part;
	MPI_Win win;
	if (size == 1)
		return;
	start_two_sums(sums, r);
	if (rank == 0) {
		MPI_Precv_init(&n, 1, 1, MPI_INT, previous, 0, WORLD, MPI_INFO_NULL, &part);
		MPI_Start(&part);
		while (!arrived)
			MPI_Parrived(part, 0, &arrived);
	}
	MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
	if (next == 0) {
		MPI_Psend_init(&n, 1, 1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &part);
		MPI_Start(&part);
		MPI_Pready(0, part);
	}
	if (rank == 0 || next == 0) {
		MPI_Wait(&part, MPI_STATUS_IGNORE);
		MPI_Request_free(&part);
	}

	MPI_Win_allocate(sizeof *cell, 1, MPI_INFO_NULL, WORLD, &cell, &win);
	*cell = 0;
	MPI_Barrier(WORLD);
	MPI_Win_lock_all(0, win);
	start_two_sums(sums, r);
	while (rank == 0 && !*(volatile int *)cell)
		MPI_Win_sync(win);
	MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
	if (next == 0)
		MPI_Put(&n, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
	MPI_Win_unlock_all(win);
	MPI_Win_free(&win);
}

struct task {
	int queries, frees, cancels, was_complete, error;
};

static int query_task(void *state, MPI_Status *status)
{
	struct task *task = state;
	task->queries++;
	status->MPI_TAG = 9;
	MPI_Status_set_elements(status, MPI_INT, 5);
	MPI_Status_set_cancelled(status, task->cancels > 0);
	return task->error;
}

static int free_task(void *state)
{
	((struct task *)state)->frees++;
	return MPI_SUCCESS;
}

static int cancel_task(void *state, int complete)
{
	struct task *task = state;
	task->cancels++;
	task->was_complete = complete;
	return MPI_SUCCESS;
}

static MPI_Request start_task(struct task *task, int error)
{
	MPI_Request request;
	*task = (struct task){.error = error};
	MPI_Grequest_start(query_task, free_task, cancel_task, task, &request);
	return request;
}

static void generalised(void)
{
	struct task task, other;
	int flag;
	MPI_Status status[2];
	MPI_Request r[2] = {start_task(&task, MPI_SUCCESS)};
	MPI_Test(r, &flag, status);
	MPI_Cancel(r);
	CHECK(!flag && task.cancels == 1 && !task.was_complete);
	MPI_Grequest_complete(r[0]);
	FAILS(MPI_Grequest_complete(r[0]), MPI_ERR_REQUEST);
	MPI_Cancel(r);
	MPI_Request_get_status(r[0], &flag, MPI_STATUS_IGNORE);
	CHECK(flag && task.was_complete && task.queries == 1 && task.frees == 0);
	MPI_Wait(r, status);
	MPI_Test_cancelled(status, &flag);
	CHECK(flag && status->MPI_TAG == 9 && count_of(status) == 5 && task.frees == 1 && r[0] == MPI_REQUEST_NULL);

	r[0] = r[1] = start_task(&task, MPI_SUCCESS);
	MPI_Request_free(r);
	CHECK(task.frees == 0);
	MPI_Grequest_complete(r[1]);
	CHECK(task.frees == 1 && task.queries == 0);

	MPI_Grequest_complete(r[0] = start_task(&task, MPI_SUCCESS));
	MPI_Grequest_complete(r[1] = start_task(&other, MPI_ERR_IO));
	FAILS(MPI_Waitall(2, r, status), MPI_ERR_IN_STATUS);
	CHECK(status[0].MPI_ERROR == MPI_SUCCESS && status[1].MPI_ERROR == MPI_ERR_IO && other.frees == 1);
}

static void asking_frees_nothing(void)
{
	int in[2], index, flag, count, indices[3];
	MPI_Request r[3] = {MPI_REQUEST_NULL};
	MPI_Status status[3];
	MPI_Request_get_status_any(1, r, &index, &flag, status);
	CHECK(flag && index == MPI_UNDEFINED);
	for (int i = 0; i < 2; i++)
		MPI_Irecv(in + i, 1, MPI_INT, previous, i, WORLD, r + 1 + i);
	MPI_Send(&rank, 1, MPI_INT, next, 1, WORLD);
	for (flag = 0; !flag;)
		MPI_Request_get_status_any(3, r, &index, &flag, status);
	CHECK(index == 2 && status->MPI_TAG == 1);
	MPI_Request_get_status_some(3, r, &count, indices, status);
	MPI_Request_get_status_all(3, r, &flag, status);
	CHECK(count == 1 && indices[0] == 2 && !flag);
	MPI_Barrier(WORLD);
	MPI_Send(&rank, 1, MPI_INT, next, 0, WORLD);
	while (!flag)
		MPI_Request_get_status_all(3, r, &flag, status);
	CHECK(status[1].MPI_TAG == 0 && status[2].MPI_SOURCE == previous);
	MPI_Waitsome(3, r, &count, indices, status);
	CHECK(count == 2);
}

int main(void)
{
	start();
	partitioned(WORLD, next, previous);
	partitioned_between_groups();
	partitioned_with_one_tag();
	asking_frees_nothing();
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	partitioned_mistakes();
	exchanges();
	buffers();
	buffer_of_a_session();
	a_flush_runs_no_operator();
	polling_runs_operators();
	generalised();
	return finish();
}
