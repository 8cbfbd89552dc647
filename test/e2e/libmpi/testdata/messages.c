/* Point-to-point calls, requests, statuses and probes. */
#include <unistd.h>

#include "check.h"

enum { LONG = 300000 };

static int count_of(MPI_Status *status, MPI_Datatype type)
{
	int count;
	MPI_Get_count(status, type, &count);
	return count;
}

static void every_mode(int n)
{
	int *out = malloc(n * sizeof *out), *in = malloc(n * sizeof *in), room = n * sizeof *out + MPI_BSEND_OVERHEAD;
	void *buffer = malloc(room), *detached;
	for (int mode = 0; mode < 8; mode++) {
		MPI_Request receive, send = MPI_REQUEST_NULL;
		MPI_Status status;
		for (int i = 0; i < n; i++)
			out[i] = rank + i + mode;
		MPI_Buffer_attach(buffer, room);
		MPI_Irecv(in, n, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &receive);
		MPI_Barrier(WORLD);
		if (mode < 4)
			(__typeof__(&MPI_Send)[]){MPI_Send, MPI_Ssend, MPI_Rsend, MPI_Bsend}[mode](out, n, MPI_INT, next, mode, WORLD);
		else
			(__typeof__(&MPI_Isend)[]){MPI_Isend, MPI_Issend, MPI_Irsend, MPI_Ibsend}[mode - 4](out, n, MPI_INT, next, mode, WORLD, &send);
		MPI_Wait(&send, MPI_STATUS_IGNORE);
		memset(out, 0, n * sizeof *out);
		MPI_Wait(&receive, &status);
		CHECK(receive == MPI_REQUEST_NULL && send == MPI_REQUEST_NULL);
		CHECK(status.MPI_SOURCE == previous && status.MPI_TAG == mode && count_of(&status, MPI_INT) == n);
		for (int i = 0; i < n; i++)
			CHECK(in[i] == previous + i + mode);
		int detached_size;
		MPI_Buffer_detach(&detached, &detached_size);
		CHECK(detached == buffer && detached_size == room);
	}
	in[0] = rank;
	MPI_Sendrecv_replace(in, n, MPI_INT, next, 1, previous, 1, WORLD, MPI_STATUS_IGNORE);
	CHECK(in[0] == previous);
	free(out);
	free(in);
	free(buffer);
}

static void synchronous_send_waits(void)
{
	MPI_Request request;
	int done, value;
	MPI_Issend(&rank, 1, MPI_INT, next, 0, WORLD, &request);
	MPI_Test(&request, &done, MPI_STATUS_IGNORE);
	CHECK(!done);
	MPI_Barrier(WORLD);
	MPI_Recv(&value, 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
	while (!done)
		MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
	CHECK(request != MPI_REQUEST_NULL);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void nobody(void)
{
	MPI_Status status;
	MPI_Message message;
	MPI_Request none = MPI_REQUEST_NULL;
	int value = 7, index;
	MPI_Sendrecv(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, &value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status);
	CHECK(value == 7 && status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG && count_of(&status, MPI_INT) == 0);
	MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, &status);
	CHECK(message == MPI_MESSAGE_NO_PROC);
	MPI_Mrecv(&value, 1, MPI_INT, &message, &status);
	CHECK(message == MPI_MESSAGE_NULL && status.MPI_SOURCE == MPI_PROC_NULL);
	MPI_Waitall(0, NULL, NULL);
	MPI_Waitany(1, &none, &index, &status);
	CHECK(index == MPI_UNDEFINED && status.MPI_SOURCE == MPI_ANY_SOURCE && status.MPI_TAG == MPI_ANY_TAG);
}

static void probes(void)
{
	char text[8];
	int found = 0;
	MPI_Status status;
	MPI_Message first, second;
	MPI_Request requests[3];
	MPI_Isend("first", 6, MPI_CHAR, next, 4, WORLD, &requests[0]);
	MPI_Isend("second", 7, MPI_CHAR, next, 4, WORLD, &requests[1]);
	MPI_Probe(MPI_ANY_SOURCE, 4, WORLD, &status);
	CHECK(status.MPI_SOURCE == previous && count_of(&status, MPI_CHAR) == 6 && count_of(&status, MPI_INT) == MPI_UNDEFINED);
	MPI_Mprobe(previous, 4, WORLD, &first, &status);
	while (!found)
		MPI_Improbe(previous, 4, WORLD, &found, &second, &status);
	MPI_Iprobe(previous, 4, WORLD, &found, &status);
	CHECK(!found);
	MPI_Mrecv(text, 8, MPI_CHAR, &second, &status);
	CHECK(strcmp(text, "second") == 0);
	MPI_Imrecv(text, 8, MPI_CHAR, &first, &requests[2]);
	MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
	CHECK(strcmp(text, "first") == 0);
}

static void every_completion(void)
{
	enum { N = 5 };
	for (int way = 0; way < 5; way++) {
		int in[N], indices[N], seen = 0, n, flag;
		MPI_Request requests[N];
		MPI_Status statuses[N];
		for (int i = 0; i < N; i++)
			MPI_Irecv(&in[i], 1, MPI_INT, previous, i, WORLD, &requests[i]);
		for (int i = N - 1; i >= 0; i--)
			MPI_Send(&i, 1, MPI_INT, next, i, WORLD);
		while (seen < N) {
			n = 1;
			if (way == 0)
				MPI_Waitany(N, requests, indices, statuses);
			else if (way == 1)
				MPI_Testany(N, requests, indices, &n, statuses);
			else if (way == 2)
				MPI_Waitsome(N, requests, &n, indices, statuses);
			else if (way == 3)
				MPI_Testsome(N, requests, &n, indices, statuses);
			else {
				MPI_Testall(N, requests, &flag, statuses);
				for (n = 0; flag && n < N; n++)
					indices[n] = n;
			}
			for (int i = 0; i < n; i++, seen++)
				CHECK(statuses[i].MPI_TAG == indices[i] && in[indices[i]] == indices[i] && requests[indices[i]] == MPI_REQUEST_NULL);
		}
		MPI_Waitsome(N, requests, &n, indices, statuses);
		CHECK(n == MPI_UNDEFINED);
	}
}

/* They outlive the handles of their communicator and datatype. */
static void persistent(void)
{
	int out[4], in[2], cancelled;
	MPI_Comm comm;
	MPI_Datatype spaced = spaced_int();
	MPI_Request requests[2];
	MPI_Status statuses[2];
	MPI_Comm_dup(WORLD, &comm);
	MPI_Recv_init(in, 2, MPI_INT, previous, 0, comm, &requests[0]);
	MPI_Send_init(out, 2, spaced, next, 0, comm, &requests[1]);
	MPI_Type_free(&spaced);
	MPI_Comm_free(&comm);
	MPI_Start(&requests[0]);
	MPI_Cancel(&requests[0]);
	MPI_Waitall(2, requests, statuses);
	MPI_Test_cancelled(&statuses[0], &cancelled);
	CHECK(cancelled);
	MPI_Barrier(WORLD);
	for (int round = 0; round < 3; round++) {
		out[0] = rank;
		out[2] = round;
		MPI_Startall(2, requests);
		MPI_Waitall(2, requests, statuses);
		MPI_Test_cancelled(&statuses[0], &cancelled);
		CHECK(!cancelled && in[0] == previous && in[1] == round && requests[0] != MPI_REQUEST_NULL);
	}
	MPI_Request_free(&requests[0]);
	MPI_Request_free(&requests[1]);
}

static void long_status(void)
{
	MPI_Status status;
	MPI_Count elements;
	int cancelled;
	MPI_Status_set_cancelled(&status, 1);
	MPI_Status_set_elements_x(&status, MPI_DOUBLE, 5000000000);
	MPI_Get_elements_x(&status, MPI_DOUBLE, &elements);
	MPI_Test_cancelled(&status, &cancelled);
	CHECK(elements == 5000000000 && cancelled && count_of(&status, MPI_DOUBLE) == MPI_UNDEFINED);
}

/* Rank 1 finalizes at once, with a long send whose request it has freed. Rank 0 may still poll for more. */
static void after_a_peer_finalizes(void)
{
	static int data[LONG];
	int flag, index, value;
	MPI_Request requests[2];
	MPI_Status status;
	if (rank == 1) {
		data[LONG - 1] = 9;
		MPI_Isend(data, LONG, MPI_INT, 0, 0, WORLD, requests);
		MPI_Request_free(requests);
	} else if (rank == 2) {
		usleep(300000);
		MPI_Send(&rank, 1, MPI_INT, 0, 1, WORLD);
	} else if (rank == 0) {
		usleep(100000);
		MPI_Recv(data, LONG, MPI_INT, 1, 0, WORLD, &status);
		CHECK(data[LONG - 1] == 9);
		MPI_Irecv(&value, 1, MPI_INT, 1, 1, WORLD, &requests[0]);
		MPI_Irecv(&value, 1, MPI_INT, 2, 1, WORLD, &requests[1]);
		MPI_Waitany(2, requests, &index, &status);
		CHECK(index == 1);
		MPI_Iprobe(1, MPI_ANY_TAG, WORLD, &flag, &status);
		CHECK(!flag);
		MPI_Test(requests, &flag, &status);
		CHECK(!flag);
		MPI_Cancel(requests);
		MPI_Wait(requests, &status);
		MPI_Test_cancelled(&status, &flag);
		CHECK(flag);
	}
}

int main(void)
{
	start();
	every_mode(1);
	every_mode(LONG);
	synchronous_send_waits();
	nobody();
	probes();
	MPI_Barrier(WORLD);
	every_completion();
	persistent();
	long_status();
	if (size > 2)
		after_a_peer_finalizes();
	return finish();
}
