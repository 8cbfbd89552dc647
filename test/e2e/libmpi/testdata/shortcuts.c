/* The calls that the front may answer without Go must behave as the others do. Two ranks of one node run this. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

enum { LONGEST = 1000 }; /* long enough for a string move */

/* After some short messages, a peer has a fast ring that can be lent. */
static void warm_up(MPI_Comm comm, int peer)
{
	for (int i = 0, got; i < 40; i++) {
		MPI_Send(&i, 1, MPI_INT, peer, 0, comm);
		MPI_Recv(&got, 1, MPI_INT, peer, 0, comm, MPI_STATUS_IGNORE);
		CHECK(got == i);
	}
}

static int length_of(int message)
{
	return message % 97 == 0 ? LONGEST : message % 13 == 0 ? message % LONGEST : message % 5;
}

/* They fill the ring and use up the credit, and some take the way through Go. */
static void keep_their_order(void)
{
	enum { MESSAGES = 60000 };
	int data[LONGEST], count;
	MPI_Status status;
	MPI_Request request;
	MPI_Comm other;
	MPI_Comm_dup(WORLD, &other);
	for (int m = 0; m < MESSAGES; m++) {
		MPI_Comm comm = m % 1000 < 10 && m % 2 ? other : WORLD;
		if (rank == 1) {
			if (m % 20000 == 100)
				usleep(30000);
			MPI_Recv(data, LONGEST, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &status);
			MPI_Get_count(&status, MPI_INT, &count);
			CHECK(status.MPI_SOURCE == 0 && status.MPI_TAG == m && count == length_of(m));
			for (int i = 0; i < count; i++)
				CHECK(data[i] == m + i);
			continue;
		}
		for (int i = 0; i < length_of(m); i++)
			data[i] = m + i;
		if (m % 2 == 0) {
			MPI_Send(data, length_of(m), MPI_INT, 1, m, comm);
			continue;
		}
		MPI_Isend(data, length_of(m), MPI_INT, 1, m, comm, &request);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
		CHECK(request == MPI_REQUEST_NULL);
	}
	MPI_Comm_free(&other);
}

static void complete_sends_share_a_request(void)
{
	MPI_Request requests[4];
	MPI_Status statuses[4];
	int cancelled, got;
	warm_up(WORLD, next);
	for (int i = 0; i < 4; i++)
		MPI_Isend(&rank, 1, MPI_INT, next, i, WORLD, &requests[i]);
	MPI_Request_free(&requests[0]);
	MPI_Waitany(4, requests, &got, statuses);
	CHECK(got == 1 && requests[1] == MPI_REQUEST_NULL && requests[2] != MPI_REQUEST_NULL);
	for (int i = 0; i < 4; i++)
		MPI_Recv(&got, 1, MPI_INT, next, i, WORLD, MPI_STATUS_IGNORE);
	MPI_Barrier(WORLD);
	MPI_Cancel(&requests[2]);
	MPI_Waitall(4, requests, statuses);
	MPI_Test_cancelled(&statuses[2], &cancelled);
	CHECK(!cancelled && requests[2] == MPI_REQUEST_NULL && requests[3] == MPI_REQUEST_NULL);
}

static void mistakes_are_found(void)
{
	double real = 1;
	MPI_Request requests[3];
	MPI_Status statuses[3];
	int got[3];
	warm_up(WORLD, next);
	FAILS(MPI_Send(&real, 1, MPI_DOUBLE, next, -1, WORLD), MPI_ERR_TAG);
	FAILS(MPI_Send(&real, -1, MPI_DOUBLE, next, 0, WORLD), MPI_ERR_COUNT);
	FAILS(MPI_Send(NULL, 1, MPI_DOUBLE, next, 0, WORLD), MPI_ERR_BUFFER);
	FAILS(MPI_Send(&real, 1, MPI_DOUBLE, next + 64, 0, WORLD), MPI_ERR_RANK);
	FAILS(MPI_Isend(&real, 1, MPI_DOUBLE, next, 0, WORLD, NULL), MPI_ERR_ARG);
	MPI_Barrier(WORLD);
	for (int i = 0; i < 3; i++)
		MPI_Irecv(&got[i], 1, MPI_INT, next, i, WORLD, &requests[i]);
	FAILS(MPI_Irecv(got, 1, MPI_INT, 2, 0, WORLD, &(MPI_Request){0}), MPI_ERR_RANK);
	MPI_Send(&rank, 1, MPI_INT, next, 0, WORLD);
	MPI_Send(&real, 1, MPI_FLOAT, next, 1, WORLD);
	MPI_Send(&rank, 1, MPI_INT, next, 2, WORLD);
	FAILS(MPI_Waitall(3, requests, statuses), MPI_ERR_IN_STATUS);
	CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && statuses[0].MPI_TAG == 0 && got[0] == next);
	CHECK(class_of(statuses[1].MPI_ERROR) == MPI_ERR_TYPE);
	MPI_Wait(&requests[2], MPI_STATUS_IGNORE);
	CHECK(got[2] == next);
}

/* The second communicator gets the first one's handle, and has the ranks the other way round. */
static void a_freed_communicator_is_forgotten(void)
{
	MPI_Comm first, stale, second;
	int own, got;
	MPI_Comm_dup(WORLD, &first);
	MPI_Comm_rank(first, &own);
	warm_up(first, next);
	stale = first;
	MPI_Comm_free(&first);
	FAILS(MPI_Send(&rank, 1, MPI_INT, next, 0, stale), MPI_ERR_COMM);
	FAILS(MPI_Comm_rank(stale, &own), MPI_ERR_COMM);
	MPI_Comm_split(WORLD, 0, -rank, &second);
	MPI_Comm_rank(second, &own);
	CHECK(second == stale && own == next);
	MPI_Send(&rank, 1, MPI_INT, own, 0, second);
	MPI_Recv(&got, 1, MPI_INT, own, 0, second, MPI_STATUS_IGNORE);
	CHECK(got == rank);
	MPI_Comm_free(&second);
}

static void receives_match_in_order(void)
{
	enum { RECEIVES = 200, CANCELLED = 5 };
	MPI_Request requests[RECEIVES];
	MPI_Status statuses[RECEIVES];
	int got[RECEIVES], cancelled;
	MPI_Barrier(WORLD);
	for (int i = 0; i < RECEIVES; i++)
		MPI_Irecv(&got[i], 1, MPI_INT, i % 3 ? next : MPI_ANY_SOURCE, i % 2 ? 7 : MPI_ANY_TAG, WORLD, &requests[i]);
	MPI_Cancel(&requests[CANCELLED]);
	MPI_Barrier(WORLD);
	for (int i = 0; i < RECEIVES; i++)
		if (i != CANCELLED)
			MPI_Send(&i, 1, MPI_INT, next, 7, WORLD);
	MPI_Waitall(RECEIVES, requests, statuses);
	for (int i = 0; i < RECEIVES; i++) {
		MPI_Test_cancelled(&statuses[i], &cancelled);
		CHECK(cancelled == (i == CANCELLED));
		CHECK(cancelled || (got[i] == i && statuses[i].MPI_SOURCE == next && statuses[i].MPI_TAG == 7));
	}
}

/* Rank 1 stays outside MPI until rank 0's synchronous send has matched the last of its receives. */
static void receive_while_away(void *last)
{
	MPI_Request requests[2];
	MPI_Status statuses[2];
	sigset_t done;
	int pid = getpid(), other, got;
	sigemptyset(&done);
	sigaddset(&done, SIGUSR1);
	sigprocmask(SIG_BLOCK, &done, NULL);
	warm_up(WORLD, next);
	MPI_Sendrecv(&pid, 1, MPI_INT, next, 0, &other, 1, MPI_INT, next, 0, WORLD, MPI_STATUS_IGNORE);
	if (rank == 0) {
		sigwait(&done, &got);
		MPI_Ssend(&rank, 1, MPI_INT, 1, 2, WORLD);
		kill(other, SIGUSR1);
		MPI_Send(&rank, 1, MPI_INT, 1, 1, WORLD);
		return;
	}
	MPI_Irecv(&pid, 1, MPI_INT, 0, 1, WORLD, &requests[0]);
	MPI_Irecv(last, 1, MPI_INT, 0, 2, WORLD, &requests[1]); /* receive */
	kill(other, SIGUSR1);
	sigwait(&done, &got);
	MPI_Waitall(2, requests, statuses);
}

/* The messages before it go once round the inbox, after which that can be lent too. */
static void send_from(void *buffer, int count)
{
	int data[LONGEST] = {0};
	for (int i = 0; i < 1000; i++) {
		MPI_Send(data, count, MPI_INT, next, 9, WORLD);
		MPI_Recv(data, count, MPI_INT, next, 9, WORLD, MPI_STATUS_IGNORE);
	}
	MPI_Send(data, count, MPI_INT, next, 9, WORLD);
	if (rank == 1)
		MPI_Send(buffer, count, MPI_INT, next, 9, WORLD); /* send */
}

static void earlier_handler(int number)
{
	_exit(number);
}

int main(int argc, char **argv)
{
	const char *fault = argc > 1 ? argv[1] : "";
	void *bad = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int got = -1;
	signal(SIGSEGV, earlier_handler); /* as Fortran's run-time library has */
	start();
	warm_up(WORLD, next);
	if (strcmp(fault, "send") == 0)
		send_from(bad, 1);
	if (strcmp(fault, "long-send") == 0)
		send_from(bad, LONGEST);
	receive_while_away(strcmp(fault, "receive") == 0 ? bad : &got);
	CHECK(rank == 0 || got == 0);

	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
	keep_their_order();
	complete_sends_share_a_request();
	mistakes_are_found();
	a_freed_communicator_is_forgotten();
	receives_match_in_order();
	finish();
	if (strcmp(fault, "late") == 0)
		MPI_Comm_rank(WORLD, &got); /* late */
	return 0;
}
