/* MPI_Cancel of sends that have left. The wait returns, and the message is received exactly if it was not cancelled. */
#include <unistd.h>

#include "check.h"

enum { LONG = 300000, DATA = 1, NEWS = 2, ROUNDS = 200 };

static int out[LONG], in[LONG];

static MPI_Request send_value(int value, int count, int synchronous, MPI_Comm comm)
{
	MPI_Request request;
	for (int i = 0; i < count; i++)
		out[i] = value;
	(synchronous ? MPI_Issend : MPI_Isend)(out, count, MPI_INT, next, DATA, comm, &request);
	return request;
}

static int cancel(MPI_Request request)
{
	MPI_Status status;
	int cancelled;
	MPI_Cancel(&request);
	MPI_Wait(&request, &status);
	MPI_Test_cancelled(&status, &cancelled);
	return cancelled;
}

/* Returns what the previous rank says. All that it has sent before has then arrived. */
static int tell_next(int news)
{
	MPI_Sendrecv_replace(&news, 1, MPI_INT, next, NEWS, previous, NEWS, WORLD, MPI_STATUS_IGNORE);
	return news;
}

static void check_nothing_waits(void)
{
	int found;
	MPI_Iprobe(previous, DATA, WORLD, &found, MPI_STATUS_IGNORE);
	CHECK(!found);
	MPI_Barrier(WORLD);
}

static void unmatched(int count, int synchronous)
{
	MPI_Request request = send_value(1, count, synchronous, WORLD);
	tell_next(0);
	int cancelled = cancel(request);
	CHECK(cancelled == (synchronous || count == LONG));
	if (!tell_next(cancelled))
		MPI_Recv(in, count, MPI_INT, previous, DATA, WORLD, MPI_STATUS_IGNORE);
	check_nothing_waits();
}

static void held_by_a_matched_probe(int count)
{
	MPI_Message message;
	MPI_Request request = send_value(2, count, 1, WORLD);
	MPI_Mprobe(previous, DATA, WORLD, &message, MPI_STATUS_IGNORE);
	MPI_Barrier(WORLD);
	CHECK(!cancel(request));
	memset(out, 0, sizeof out);
	MPI_Barrier(WORLD);
	MPI_Mrecv(in, count, MPI_INT, &message, MPI_STATUS_IGNORE);
	for (int i = 0; i < count; i++)
		CHECK(in[i] == 2);
}

static void racing_with_a_receive(int round)
{
	MPI_Request receive, request = send_value(round, LONG / 4, 1, WORLD);
	usleep((round * 7 + rank * 31) % 100);
	MPI_Irecv(in, LONG, MPI_INT, previous, DATA, WORLD, &receive);
	if (tell_next(cancel(request))) {
		CHECK(cancel(receive));
	} else {
		MPI_Wait(&receive, MPI_STATUS_IGNORE);
		CHECK(in[0] == round && in[LONG / 4 - 1] == round);
	}
	check_nothing_waits();
}

static void communicator_is_freed(void)
{
	MPI_Comm comm;
	int done;
	MPI_Comm_dup(WORLD, &comm);
	if (rank != 0)
		MPI_Comm_free(&comm);
	MPI_Barrier(WORLD);
	if (rank == 0) {
		MPI_Request request = send_value(3, 1, 1, comm);
		usleep(50000);
		MPI_Test(&request, &done, MPI_STATUS_IGNORE);
		CHECK(!done && cancel(request));
		MPI_Comm_free(&comm);
	}
}

/* Rank 1 makes no MPI call until rank 0 has removed the file, if their node is the same. Then it finalizes. */
static void receiver_is_away(void)
{
	char path[] = "/tmp/gompi-cancel-XXXXXX";
	if (rank == 0)
		CHECK(close(mkstemp(path)) == 0);
	MPI_Bcast(path, sizeof path, MPI_CHAR, 0, WORLD);
	while (rank == 1 && access(path, F_OK) == 0)
		usleep(1000);
	if (rank == 0) {
		usleep(100000);
		CHECK(cancel(send_value(4, LONG, 0, WORLD)));
		CHECK(unlink(path) == 0);
		MPI_Request request = send_value(5, LONG, 0, WORLD);
		usleep(100000);
		CHECK(cancel(request));
	}
}

int main(void)
{
	start();
	tell_next(0);
	unmatched(1, 0);
	unmatched(0, 1);
	unmatched(1, 1);
	unmatched(LONG, 0);
	held_by_a_matched_probe(0);
	held_by_a_matched_probe(1);
	held_by_a_matched_probe(LONG);
	for (int round = 0; round < ROUNDS; round++)
		racing_with_a_receive(round);
	communicator_is_freed();
	receiver_is_away();
	return finish();
}
