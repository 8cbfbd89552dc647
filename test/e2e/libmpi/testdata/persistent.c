/* Persistent collectives. */
#include "check.h"

enum { MOST = 16, ROUNDS = 6 }; /* more rounds than a communicator runs before it shares memory */

static void add_spaced(void *in, void *inout, int *count, MPI_Datatype *type)
{
	int bytes;
	MPI_Type_size(*type, &bytes);
	CHECK(bytes == sizeof(int));
	for (int i = 0; i < *count; i++)
		((int *)inout)[2 * i] += ((int *)in)[2 * i];
}

/* Each start reads the buffers anew. All else is freed before the first, and ranks start in different orders. */
static void outlive_their_arguments(void)
{
	int own[3], sum[3], all[2 * MOST], swapped[2 * MOST], shared[3], below, part, counts[MOST], places[MOST];
	MPI_Request requests[7];
	const int n = sizeof requests / sizeof *requests;
	MPI_Datatype spaced = spaced_int();
	MPI_Comm comm;
	MPI_Op add;
	MPI_Comm_dup(WORLD, &comm);
	MPI_Op_create(add_spaced, 1, &add);
	for (int i = 0; i < size; i++) {
		counts[i] = 1;
		places[i] = size - 1 - i;
	}
	MPI_Allreduce_init(MPI_IN_PLACE, sum, 2, spaced, add, comm, MPI_INFO_NULL, &requests[0]);
	MPI_Allgatherv_init(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, counts, places, spaced, comm, MPI_INFO_NULL, &requests[1]);
	MPI_Alltoallv_init(MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, swapped, counts, places, spaced, comm, MPI_INFO_NULL, &requests[2]);
	MPI_Bcast_init(shared, 2, spaced, size - 1, comm, MPI_INFO_NULL, &requests[3]);
	MPI_Exscan_init(own, &below, 1, MPI_INT, MPI_SUM, comm, MPI_INFO_NULL, &requests[4]);
	MPI_Reduce_init(own, &part, 1, MPI_INT, MPI_MAX, 0, comm, MPI_INFO_NULL, &requests[5]);
	MPI_Barrier_init(comm, MPI_INFO_NULL, &requests[6]);
	memset(counts, -1, sizeof counts);
	memset(places, -1, sizeof places);
	MPI_Type_free(&spaced);
	MPI_Op_free(&add);
	MPI_Comm_free(&comm);

	for (int round = 0; round < ROUNDS; round++) {
		own[0] = sum[0] = sum[1] = sum[2] = shared[0] = shared[2] = all[2 * (size - 1 - rank)] = rank + round;
		for (int i = 0; i < size; i++)
			swapped[2 * (size - 1 - i)] = 100 * rank + i + round;
		for (int i = 0; i < n; i++)
			MPI_Start(&requests[(i + rank * round) % n]);
		MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
		CHECK(sum[0] == size * (size - 1) / 2 + size * round && sum[1] == rank + round && sum[2] == sum[0]);
		for (int i = 0; i < size; i++)
			CHECK(all[2 * (size - 1 - i)] == i + round && swapped[2 * (size - 1 - i)] == 100 * i + rank + round);
		CHECK(shared[0] == size - 1 + round && shared[2] == shared[0]);
		CHECK(rank == 0 ? part == size - 1 + round : below == rank * (rank - 1) / 2 + rank * round);
	}
	for (int i = 0; i < n; i++)
		MPI_Request_free(&requests[i]);
}

static void between_groups(void)
{
	int own, sum;
	MPI_Comm side, both;
	MPI_Request request;
	MPI_Comm_split(WORLD, rank == 0, 0, &side);
	MPI_Intercomm_create(side, 0, WORLD, rank == 0, 1, &both);
	MPI_Allreduce_init(&own, &sum, 1, MPI_INT, MPI_SUM, both, MPI_INFO_NULL, &request);
	for (own = 1; own < 3; own++) {
		MPI_Start(&request);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
		CHECK(sum == own * (rank == 0 ? size - 1 : 1));
	}
	MPI_Request_free(&request);
	MPI_Comm_free(&both);
	MPI_Comm_free(&side);
}

static void mistakes(void)
{
	int value = 0;
	MPI_Request request;
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	FAILS(MPI_Bcast_init(&value, 1, MPI_INT, size, WORLD, MPI_INFO_NULL, &request), MPI_ERR_ROOT);
	MPI_Allreduce_init(MPI_IN_PLACE, &value, 1, MPI_INT, rank == 0 ? MPI_MIN : MPI_MAX, WORLD, MPI_INFO_NULL, &request);
	MPI_Start(&request);
	FAILS(MPI_Start(&request), MPI_ERR_REQUEST);
	FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), size > 1 ? MPI_ERR_NOT_SAME : MPI_SUCCESS);
	MPI_Request_free(&request);
}

int main(void)
{
	start();
	outlive_their_arguments();
	if (size > 1)
		between_groups();
	mistakes();
	return finish();
}
