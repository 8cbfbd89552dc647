/* Intercommunicators between the first `low` ranks and the rest. Each value sent is made from the sender's rank in the world. */
#include "check.h"

#define MAX 16

static MPI_Comm half, inter;
static int low, is_low, local_rank, local_size, remote_size;

static int in_world(int remote) { return is_low ? low + remote : remote; }

static int remote_sum(void)
{
	int sum = 0;
	for (int r = 0; r < remote_size; r++)
		sum += in_world(r);
	return sum;
}

static void create(void)
{
	int flag, n;
	MPI_Group group;
	MPI_Comm_split(WORLD, is_low, 0, &half);
	MPI_Comm_size(half, &local_size);
	MPI_Comm_rank(half, &local_rank);
	/* The leaders are the last ranks, and the others' arguments do not count. */
	if (local_rank == local_size - 1)
		MPI_Intercomm_create(half, local_rank, WORLD, is_low ? size - 1 : low - 1, 3, &inter);
	else
		MPI_Intercomm_create(half, local_size - 1, MPI_COMM_NULL, -9, -9, &inter);
	MPI_Comm_test_inter(inter, &flag);
	CHECK(flag);
	MPI_Comm_rank(inter, &n);
	CHECK(n == local_rank);
	MPI_Comm_size(inter, &n);
	CHECK(n == local_size);
	MPI_Comm_remote_size(inter, &remote_size);
	CHECK(remote_size == size - local_size);
	MPI_Comm_remote_group(inter, &group);
	MPI_Group_rank(group, &n);
	CHECK(n == MPI_UNDEFINED);
	MPI_Group_free(&group);
}

static void messages(MPI_Comm comm)
{
	MPI_Request sends[2 * MAX];
	MPI_Status status;
	MPI_Message message;
	int got;
	for (int r = 0; r < remote_size; r++) {
		MPI_Issend(&rank, 1, MPI_INT, r, 1, comm, &sends[2 * r]);
		MPI_Isend(&rank, 1, MPI_INT, r, 2, comm, &sends[2 * r + 1]);
	}
	for (int r = 0; r < remote_size; r++) {
		MPI_Mprobe(MPI_ANY_SOURCE, 1, comm, &message, &status);
		MPI_Mrecv(&got, 1, MPI_INT, &message, &status);
		CHECK(got == in_world(status.MPI_SOURCE));
		MPI_Probe(r, 2, comm, &status);
		CHECK(status.MPI_SOURCE == r);
		MPI_Recv(&got, 1, MPI_INT, r, 2, comm, &status);
		CHECK(got == in_world(r) && status.MPI_SOURCE == r);
	}
	for (int i = 0; i < 2 * remote_size; i++)
		MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
	for (int i = 0; i < 200 && local_rank == 0; i++) {
		MPI_Sendrecv(&rank, 1, MPI_INT, 0, 3, &got, 1, MPI_INT, 0, 3, comm, &status);
		CHECK(got == in_world(0) && status.MPI_SOURCE == 0);
	}
}

/* Arguments that do not count are null. */
static void rooted(int root_in_world)
{
	int all[2 * MAX], counts[MAX], displs[MAX], one = rank;
	MPI_Request request;
	for (int r = 0; r < remote_size; r++) {
		counts[r] = 1;
		displs[r] = remote_size - 1 - r;
	}
	if ((root_in_world < low) != is_low) {
		int root = root_in_world - in_world(0);
		MPI_Reduce(&rank, NULL, 1, MPI_INT, MPI_SUM, root, inter);
		MPI_Gather(&rank, 1, MPI_INT, NULL, 0, MPI_DATATYPE_NULL, root, inter);
		MPI_Scatter(NULL, 0, MPI_DATATYPE_NULL, &one, 1, MPI_INT, root, inter);
		CHECK(one == rank + 100);
		MPI_Gatherv(&rank, 1, MPI_INT, NULL, NULL, NULL, MPI_DATATYPE_NULL, root, inter);
		MPI_Scatterv(NULL, NULL, NULL, MPI_DATATYPE_NULL, &one, 1, MPI_INT, root, inter);
		CHECK(one == rank + 200);
		MPI_Ibcast(&one, 1, MPI_INT, root, inter, &request);
	} else if (rank == root_in_world) {
		MPI_Datatype spaced = spaced_int();
		MPI_Reduce(NULL, &one, 1, MPI_INT, MPI_SUM, MPI_ROOT, inter);
		CHECK(one == remote_sum());
		MPI_Gather(NULL, 0, MPI_DATATYPE_NULL, all, 1, spaced, MPI_ROOT, inter);
		for (int r = 0; r < remote_size; r++) {
			CHECK(all[2 * r] == in_world(r));
			all[2 * r] += 100;
		}
		MPI_Scatter(all, 1, spaced, NULL, 0, MPI_DATATYPE_NULL, MPI_ROOT, inter);
		MPI_Gatherv(NULL, 0, MPI_DATATYPE_NULL, all, counts, displs, MPI_INT, MPI_ROOT, inter);
		for (int r = 0; r < remote_size; r++) {
			CHECK(all[displs[r]] == in_world(r));
			all[displs[r]] += 200;
		}
		MPI_Scatterv(all, counts, displs, MPI_INT, NULL, 0, MPI_DATATYPE_NULL, MPI_ROOT, inter);
		one = rank;
		MPI_Ibcast(&one, 1, MPI_INT, MPI_ROOT, inter, &request);
		MPI_Type_free(&spaced);
	} else {
		MPI_Reduce(NULL, NULL, 0, MPI_DATATYPE_NULL, MPI_OP_NULL, MPI_PROC_NULL, inter);
		MPI_Gather(NULL, 0, MPI_DATATYPE_NULL, NULL, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, inter);
		MPI_Scatter(NULL, 0, MPI_DATATYPE_NULL, NULL, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, inter);
		MPI_Gatherv(NULL, 0, MPI_DATATYPE_NULL, NULL, NULL, NULL, MPI_DATATYPE_NULL, MPI_PROC_NULL, inter);
		MPI_Scatterv(NULL, NULL, NULL, MPI_DATATYPE_NULL, NULL, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, inter);
		MPI_Ibcast(&one, 1, MPI_INT, MPI_PROC_NULL, inter, &request);
	}
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	CHECK(one == ((root_in_world < low) != is_low ? root_in_world : rank));
}

static void rootless(void)
{
	int in[MAX * MAX], out[MAX * MAX], counts[MAX], displs[MAX], sum;
	MPI_Request request;
	MPI_Barrier(inter);
	MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, inter, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	CHECK(sum == remote_sum());
	/* The low group gives blocks of one element, and the other of two. */
	MPI_Allgather((int[]){rank, rank}, 2 - is_low, MPI_INT, in, 1 + is_low, MPI_INT, inter);
	for (int r = 0; r < remote_size; r++) {
		CHECK(in[r * (1 + is_low)] == in_world(r));
		counts[r] = 1;
		displs[r] = 2 * (remote_size - 1 - r);
		out[r] = 100 * rank + in_world(r);
	}
	MPI_Allgatherv(&rank, 1, MPI_INT, in, counts, displs, MPI_INT, inter);
	for (int r = 0; r < remote_size; r++)
		CHECK(in[displs[r]] == in_world(r));
	MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, inter);
	for (int r = 0; r < remote_size; r++)
		CHECK(in[r] == 100 * in_world(r) + rank);
	MPI_Alltoallv(out, counts, (int[MAX]){0}, MPI_INT, in, counts, displs, MPI_INT, inter);
	for (int r = 0; r < remote_size; r++)
		CHECK(in[displs[r]] == 100 * in_world(r) + (is_low ? 0 : low));
	for (int i = 0; i < MAX * MAX; i++)
		out[i] = rank + i;
	MPI_Reduce_scatter_block(out, in, remote_size, MPI_INT, MPI_SUM, inter);
	CHECK(in[0] == remote_sum() + remote_size * local_rank * remote_size);
	for (int r = 0; r < local_size; r++)
		counts[r] = r == local_size - 1 ? 2 : 0;
	MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, inter);
	CHECK(local_rank < local_size - 1 || in[1] == remote_sum() + remote_size);
}

static void derived(void)
{
	MPI_Comm made;
	MPI_Group group, first;
	int n;
	MPI_Comm_dup(inter, &made);
	messages(made);
	MPI_Comm_compare(inter, made, &n);
	CHECK(n == MPI_CONGRUENT);
	MPI_Comm_free(&made);
	MPI_Comm_compare(inter, half, &n);
	CHECK(n == MPI_UNEQUAL);

	MPI_Comm_split(inter, 0, -rank, &made);
	MPI_Comm_rank(made, &n);
	CHECK(n == local_size - 1 - local_rank);
	MPI_Comm_compare(inter, made, &n);
	CHECK(n == (size == 2 ? MPI_CONGRUENT : MPI_SIMILAR));
	MPI_Comm_free(&made);
	MPI_Comm_split(inter, is_low, 0, &made);
	CHECK(made == MPI_COMM_NULL);

	MPI_Comm_group(inter, &group);
	MPI_Group_incl(group, 1, (int[]){0}, &first);
	MPI_Comm_create(inter, first, &made);
	CHECK((made != MPI_COMM_NULL) == (local_rank == 0));
	if (local_rank == 0) {
		MPI_Allreduce(&rank, &n, 1, MPI_INT, MPI_SUM, made);
		CHECK(n == in_world(0));
		MPI_Comm_free(&made);
	}
	MPI_Group_free(&first);
	MPI_Group_free(&group);

	MPI_Intercomm_merge(inter, is_low, &made);
	MPI_Comm_rank(made, &n);
	CHECK(n == (rank + size - low) % size);
	MPI_Allreduce(&rank, &n, 1, MPI_INT, MPI_SUM, made);
	CHECK(n == size * (size - 1) / 2);
	MPI_Comm_free(&made);
}

/* Disconnecting completes the operations whose requests were freed. */
static void disconnect(void)
{
	enum { MESSAGES = 64, COUNT = 256 };
	static int in[MESSAGES][COUNT], out[COUNT];
	MPI_Comm made;
	MPI_Request request;
	MPI_Comm_dup(inter, &made);
	out[COUNT - 1] = low;
	for (int i = 0; i < MESSAGES && local_rank == local_size - 1; i++) {
		if (is_low)
			MPI_Irecv(in[i], COUNT, MPI_INT, remote_size - 1, 0, made, &request);
		else
			MPI_Isend(out, COUNT, MPI_INT, remote_size - 1, 0, made, &request);
		MPI_Request_free(&request);
	}
	MPI_Comm_disconnect(&made);
	CHECK(rank != low - 1 || in[MESSAGES - 1][COUNT - 1] == low);
}

static void mistakes(void)
{
	MPI_Comm made;
	int n = 0;
	MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
	MPI_Comm_set_errhandler(half, MPI_ERRORS_RETURN);
	FAILS(MPI_Comm_remote_size(half, &n), MPI_ERR_COMM);
	FAILS(MPI_Intercomm_merge(half, 0, &made), MPI_ERR_COMM);
	FAILS(MPI_Intercomm_create(half, local_size, WORLD, 0, 0, &made), MPI_ERR_RANK);
	FAILS(MPI_Intercomm_create(half, 0, WORLD, rank, 0, &made), MPI_ERR_RANK);
	FAILS(MPI_Intercomm_create(half, 0, WORLD, in_world(0), -5, &made), MPI_ERR_TAG);
	FAILS(MPI_Send(&n, 1, MPI_INT, remote_size, 0, inter), MPI_ERR_RANK);
	FAILS(MPI_Bcast(&n, 1, MPI_INT, remote_size, inter), MPI_ERR_ROOT);
	FAILS(MPI_Scan(&rank, &n, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_COMM);
	FAILS(MPI_Allreduce(MPI_IN_PLACE, &n, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_BUFFER);
	FAILS(MPI_Cart_create(inter, 1, (int[]){1}, (int[]){0}, 0, &made), MPI_ERR_COMM);
	FAILS(MPI_Win_create(&n, 0, 1, MPI_INFO_NULL, inter, &(MPI_Win){0}), MPI_ERR_COMM);
	CHECK(MPI_Barrier(inter) == MPI_SUCCESS);
	MPI_Barrier(WORLD); /* or the mismatch below could revoke inter while a rank is still in that one */
	/* Each group takes the root to be in the other. */
	CHECK(MPI_Bcast(&n, 1, MPI_INT, 0, inter) != MPI_SUCCESS);
}

int main(void)
{
	start();
	CHECK(size <= MAX);
	for (low = 1; low < size; low++) {
		is_low = rank < low;
		create();
		messages(inter);
		for (int root = 0; root < size; root++)
			rooted(root);
		rootless();
		derived();
		disconnect();
		if (low == size - 1)
			mistakes();
		MPI_Comm_free(&inter);
		MPI_Comm_free(&half);
	}
	return finish();
}
