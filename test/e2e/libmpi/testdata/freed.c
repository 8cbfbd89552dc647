/* Receives whose requests are freed, and which MPI_Finalize must complete or give up. */
#include <unistd.h>

#include "check.h"

enum { LONG = 300000, KINDS = 6, NEVER = 99 };

static int in[KINDS][LONG], out[LONG];

static void receive_and_free(int *buffer, int count, int source, int tag, MPI_Comm comm)
{
	MPI_Request request;
	MPI_Irecv(buffer, count, MPI_INT, source, tag, comm, &request);
	MPI_Request_free(&request);
}

static void never_matched(MPI_Comm comm)
{
	static int unused[5];
	receive_and_free(&unused[0], 1, previous, NEVER, comm);
	receive_and_free(&unused[1], 1, next, NEVER, comm);
	receive_and_free(&unused[2], 1, rank, NEVER, comm);
	receive_and_free(&unused[3], 1, MPI_ANY_SOURCE, NEVER, comm);
	receive_and_free(&unused[4], 1, MPI_ANY_SOURCE, NEVER, MPI_COMM_SELF);
}

int main(int argc, char **argv)
{
	MPI_Comm comm;
	MPI_Request request;
	start();
	MPI_Comm_dup(WORLD, &comm);
	if (argc > 1 && strcmp(argv[1], "truncated") == 0) {
		if (rank == 0) {
			receive_and_free(in[0], 1, 1, 0, WORLD);
		} else {
			MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
			FAILS(MPI_Recv(NULL, 0, MPI_INT, 0, NEVER, comm, MPI_STATUS_IGNORE), MPI_ERR_OTHER); /* once rank 0 is in MPI_Finalize */
			MPI_Send(out, LONG, MPI_INT, 0, 0, WORLD);
		}
		return finish();
	}
	never_matched(WORLD);
	never_matched(comm);
	receive_and_free(in[0], LONG, previous, 0, WORLD);
	receive_and_free(in[1], LONG, MPI_ANY_SOURCE, 1, WORLD);
	receive_and_free(in[2], LONG, previous, 2, comm);
	receive_and_free(in[3], 1, previous, 3, WORLD);
	receive_and_free(in[4], 1, MPI_ANY_SOURCE, 4, WORLD);
	MPI_Recv_init(in[5], LONG, MPI_INT, previous, 5, comm, &request);
	MPI_Start(&request);
	MPI_Request_free(&request);

	/* An odd rank sends when the next is in MPI_Finalize. */
	if (rank % 2)
		usleep(300000);
	out[0] = out[LONG - 1] = rank + 1;
	MPI_Send(out, LONG, MPI_INT, next, 0, WORLD);
	MPI_Send(out, LONG, MPI_INT, next, 1, WORLD);
	MPI_Send(out, LONG, MPI_INT, next, 2, comm);
	MPI_Ssend(out, 1, MPI_INT, next, 3, WORLD);
	MPI_Send(out, LONG, MPI_INT, next, 5, comm);
	if (rank % 2) { /* what no receive matches still fails, and does not hang */
		MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
		FAILS(MPI_Send(out, LONG, MPI_INT, next, NEVER + 1, WORLD), MPI_ERR_OTHER);
	}
	MPI_Send(out, 1, MPI_INT, next, 4, WORLD);
	MPI_Comm_free(&comm);
	finish();
	for (int kind = 0; kind < KINDS; kind++)
		CHECK(in[kind][kind == 3 || kind == 4 ? 0 : LONG - 1] == previous + 1);
	return 0;
}
