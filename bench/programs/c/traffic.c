/* Times MPI operations on request (see protocol.h). ../traffic is the same program in Go. */
#include "traffic.h"
#include "patterns.h"
#include "window.h"

static void latency(long n)
{
	for (long i = 0; i < n; i++) {
		if (rank == 0)
			MPI_Send(out.data, bytes, MPI_BYTE, 1, 0, WORLD);
		MPI_Recv(in.data, bytes, MPI_BYTE, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
		if (rank == 1)
			MPI_Send(out.data, bytes, MPI_BYTE, 0, 0, WORLD);
	}
}

static bool check_latency(long n)
{
	(void)n;
	return filled(in.data, bytes, seed(1 - rank, 0));
}

static void prepare_stream(void)
{
	prepare_block();
	if (rank == 1)
		reserve(&in, (size_t)bytes * window(bytes));
}

static void stream(long n)
{
	MPI_Request requests[MAX_WINDOW];
	MPI_Status *volatile ignore = MPI_STATUSES_IGNORE; /* GCC takes MPICH's constant for an empty array */
	const int count = window(bytes);

	for (long i = 0; i < n; i++) {
		for (int j = 0; j < count; j++) {
			if (rank == 0)
				MPI_Isend(out.data, bytes, MPI_BYTE, 1, 0, WORLD, &requests[j]);
			else
				MPI_Irecv(in.data + (size_t)j * bytes, bytes, MPI_BYTE, 0, 0, WORLD, &requests[j]);
		}
		MPI_Waitall(count, requests, ignore);
		if (rank == 0)
			MPI_Recv(in.data, 0, MPI_BYTE, 1, 1, WORLD, MPI_STATUS_IGNORE);
		else
			MPI_Send(out.data, 0, MPI_BYTE, 0, 1, WORLD);
	}
}

static bool check_stream(long n)
{
	(void)n;
	for (int j = 0; rank == 1 && j < window(bytes); j++)
		if (!filled(in.data + (size_t)j * bytes, bytes, seed(0, 0)))
			return false;
	return true;
}

static void barrier(long n)
{
	for (long i = 0; i < n; i++)
		MPI_Barrier(WORLD);
}

/* The root rotates, so that one rank cannot run ahead and turn the test into a stream. */
static void bcast(long n)
{
	for (long i = 0; i < n; i++)
		MPI_Bcast(i % size == rank ? out.data : in.data, bytes, MPI_BYTE, i % size, WORLD);
}

static bool check_bcast(long n)
{
	const int root = (n - 1) % size;

	return rank == root || filled(in.data, bytes, seed(root, 0));
}

static void prepare_allgather(void)
{
	prepare_block();
	reserve(&in, (size_t)bytes * size);
}

static void allgather(long n)
{
	for (long i = 0; i < n; i++)
		MPI_Allgather(out.data, bytes, MPI_BYTE, in.data, bytes, MPI_BYTE, WORLD);
}

static bool filled_by_all(int to)
{
	for (int from = 0; from < size; from++)
		if (!filled(in.data + (size_t)from * bytes, bytes, seed(from, to)))
			return false;
	return true;
}

static bool check_allgather(long n)
{
	(void)n;
	return filled_by_all(0);
}

static void prepare_alltoall(void)
{
	reserve(&out, (size_t)bytes * size);
	reserve(&in, (size_t)bytes * size);
	for (int to = 0; to < size; to++)
		fill(out.data + (size_t)to * bytes, bytes, seed(rank, to));
}

static void alltoall(long n)
{
	for (long i = 0; i < n; i++)
		MPI_Alltoall(out.data, bytes, MPI_BYTE, in.data, bytes, MPI_BYTE, WORLD);
}

static bool check_alltoall(long n)
{
	(void)n;
	return filled_by_all(rank);
}

static void prepare_allreduce(void)
{
	prepare_block();
	for (int i = 0; i < bytes / 8; i++)
		((double *)out.data)[i] = (double)serial + i + rank;
}

static void allreduce(long n)
{
	for (long i = 0; i < n; i++)
		MPI_Allreduce(out.data, in.data, bytes / 8, MPI_DOUBLE, MPI_SUM, WORLD);
}

static bool check_allreduce(long n)
{
	(void)n;
	for (int i = 0; i < bytes / 8; i++)
		if (((double *)in.data)[i] != ((double)serial + i) * size + size * (size - 1) / 2)
			return false;
	return true;
}

/* Rank 1 waits in a receive while rank 0 sleeps for n seconds. */
static void block(long n)
{
	if (rank == 0)
		sleep(n);
	latency(1);
}

enum { BURST_LENGTH = 16 };
static const double COMPUTE_TIME = 5e-3;
static double timed; /* what the last run measured, in place of its own duration; negative if nothing */

/* Times count nonblocking sends from the first call to the last arrival, while their sender computes. */
static void delay(long n, int count)
{
	MPI_Request requests[BURST_LENGTH];
	MPI_Status *volatile ignore = MPI_STATUSES_IGNORE;
	double stamp;

	timed = 0;
	for (long i = 0; i < n; i++) {
		latency(100); /* an ordinary phase of communication comes first */
		stamp = now();
		for (int j = 0; j < count; j++) {
			if (rank == 0)
				MPI_Isend(&stamp, 1, MPI_DOUBLE, 1, 1, WORLD, &requests[j]);
			else
				MPI_Recv(&stamp, 1, MPI_DOUBLE, 0, 1, WORLD, MPI_STATUS_IGNORE);
		}
		if (rank == 1) {
			timed += now() - stamp;
			continue;
		}
		while (now() - stamp < COMPUTE_TIME)
			continue;
		MPI_Waitall(count, requests, ignore);
	}
}

static void isend(long n)
{
	delay(n, 1);
}

static void burst(long n)
{
	delay(n, BURST_LENGTH);
}

static const struct operation {
	const char *name;
	void (*prepare)(void);
	void (*run)(long n);
	bool (*check)(long n); /* it also frees what prepare made, so it may be collective */
} operations[] = {
	{"latency", prepare_block, latency, check_latency},
	{"stream", prepare_stream, stream, check_stream},
	{"barrier", prepare_block, barrier, NULL},
	{"bcast", prepare_block, bcast, check_bcast},
	{"allgather", prepare_allgather, allgather, check_allgather},
	{"alltoall", prepare_alltoall, alltoall, check_alltoall},
	{"allreduce", prepare_allreduce, allreduce, check_allreduce},
	{"isend", prepare_block, isend, check_latency},
	{"burst", prepare_block, burst, check_latency},
	{"block", prepare_block, block, check_latency},
	{"face-x", prepare_face_x, face, finish_face},
	{"face-y", prepare_face_y, face, finish_face},
	{"face-z", prepare_face_z, face, finish_face},
	{"uneven-alltoallv", prepare_uneven, uneven_alltoallv, check_uneven},
	{"isend-compute", prepare_block, isend_compute, check_latency},
	{"iallreduce-compute", prepare_allreduce, iallreduce_compute, check_allreduce},
	{"write-all", prepare_file, write_all, finish_file},
	{"put", prepare_window, put, finish_put},
	{"get", prepare_window, get, finish_get},
	{"fetch-add", prepare_counter, fetch_add, finish_counter},
	{"compare-swap", prepare_counter, compare_swap, finish_counter},
	{"shared-put", prepare_shared_window, put, finish_put},
	{"shared-get", prepare_shared_window, get, finish_get},
	{"shared-fetch-add", prepare_shared_counter, fetch_add, finish_counter},
};

static const struct operation *find_operation(const char *name)
{
	for (size_t i = 0; i < sizeof operations / sizeof *operations; i++)
		if (!strcmp(operations[i].name, name))
			return &operations[i];
	fprintf(stderr, "unknown operation %s\n", name);
	exit(1);
}

int main(int argc, char **argv)
{
	MPI_Comm node;
	int local_size;
	struct command c;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &size);
	MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
	MPI_Comm_size(node, &local_size);
	MPI_Comm_free(&node);
	MPI_Barrier(WORLD);
	report_ready(size, local_size);

	while (read_command(&c)) {
		const struct operation *op = find_operation(c.operation);

		serial++;
		bytes = c.bytes;
		timed = -1;
		op->prepare();
		op->run(warm_up_count(c.iterations));
		MPI_Barrier(WORLD);
		const double start = now();
		op->run(c.iterations);
		const double seconds = timed >= 0 ? timed : now() - start;
		MPI_Barrier(WORLD);
		report_done(seconds, !op->check || op->check(c.iterations));
	}
	MPI_Finalize();
	return 0;
}
