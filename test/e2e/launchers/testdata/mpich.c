/* Reports an MPI rank's place. An argument makes it use one more service of the process manager first. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void require(int holds, const char *what)
{
	if (!holds) {
		fprintf(stderr, "expected %s\n", what);
		MPI_Abort(MPI_COMM_WORLD, 99);
	}
}

static void use_names(int rank, int size)
{
	char port[MPI_MAX_PORT_NAME] = "";

	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
	if (rank == 0)
		require(!MPI_Publish_name("ocean", MPI_INFO_NULL, "port#1$"), "to publish");
	MPI_Barrier(MPI_COMM_WORLD);
	require(!MPI_Lookup_name("ocean", MPI_INFO_NULL, port) && !strcmp(port, "port#1$"), "the published port");
	if (rank == size - 1)
		require(MPI_Publish_name("ocean", MPI_INFO_NULL, "other"), "a second publisher to fail");
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 0)
		require(!MPI_Unpublish_name("ocean", MPI_INFO_NULL, port), "to unpublish");
	MPI_Barrier(MPI_COMM_WORLD);
	require(MPI_Lookup_name("ocean", MPI_INFO_NULL, port), "the name to be gone");
}

/* Three children of two programs add up their application numbers for the parents. */
static void spawn(char *self)
{
	char *commands[] = {self, self}, *args[] = {"spawned", "a b=c", NULL}, **argvs[] = {args, args};
	int counts[] = {1, 2}, none = 0, sum = 0;
	MPI_Info infos[] = {MPI_INFO_NULL, MPI_INFO_NULL};
	MPI_Comm children;

	MPI_Comm_spawn_multiple(2, commands, argvs, counts, infos, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
	MPI_Allreduce(&none, &sum, 1, MPI_INT, MPI_SUM, children);
	require(sum == 2, "two children in the second program");
	MPI_Comm_disconnect(&children);
}

static void answer_parents(int argc, char **argv)
{
	int *app, found, sum;
	MPI_Comm parents;

	MPI_Comm_get_parent(&parents);
	MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &app, &found);
	require(parents != MPI_COMM_NULL && found, "a parent and an application number");
	require(argc == 3 && !strcmp(argv[2], "a b=c"), "intact arguments");
	MPI_Allreduce(app, &sum, 1, MPI_INT, MPI_SUM, parents);
	MPI_Comm_disconnect(&parents);
}

static void report(int rank)
{
	int one = 1, size, count, neighbours[64];
	char line[512];
	MPI_Comm node;

	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
	MPI_Comm_size(node, &count);
	MPI_Allgather(&rank, 1, MPI_INT, neighbours, 1, MPI_INT, node);
	MPI_Allreduce(&one, &size, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	int length = sprintf(line, "rank %d of %d shares a node with", rank, size);
	for (int i = 0; i < count; i++)
		length += sprintf(line + length, " %d", neighbours[i]);
	line[length++] = '\n';
	fwrite(line, 1, (size_t)length, stdout);
	fflush(stdout);
	MPI_Comm_free(&node);
}

/*
 * Over UCX's TCP transport, MPICH 4.0 often hangs in MPI_Finalize, under any launcher: a rank that has flushed its
 * connections no longer answers the others' flushes. That cannot happen if every connection has been used, and no rank
 * starts to flush while another is still in an MPI call. So the last barrier bypasses MPI.
 */
static void prepare_to_finalize(int rank, int size)
{
	const char request[] = "cmd=barrier_in\n";
	int pmi = atoi(getenv("PMI_FD"));
	char reply = 0;

	for (int step = 1; step < size; step++) {
		int token = 0;

		MPI_Sendrecv_replace(&token, 1, MPI_INT, (rank + step) % size, 0, (rank + size - step) % size, 0, MPI_COMM_WORLD,
				     MPI_STATUS_IGNORE);
	}
	require(write(pmi, request, strlen(request)) > 0, "to enter PMI's barrier");
	while (reply != '\n')
		require(read(pmi, &reply, 1) == 1, "to leave PMI's barrier");
}

/* MPICH can crash when it talks to a rank that has gone, which would be a second fault. So only rank 1 returns. */
static void leave_to_rank_1(int rank, int size)
{
	prepare_to_finalize(rank, size);
	while (rank != 1)
		pause();
}

int main(int argc, char **argv)
{
	const char *action = argc > 1 ? argv[1] : "";
	int rank, size;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	if (!strcmp(action, "abort")) {
		leave_to_rank_1(rank, size);
		MPI_Abort(MPI_COMM_WORLD, 42);
	}
	if (!strcmp(action, "vanish")) {
		leave_to_rank_1(rank, size);
		return 0;
	}
	if (!strcmp(action, "names"))
		use_names(rank, size);
	if (!strcmp(action, "spawn"))
		spawn(argv[0]);
	if (!strcmp(action, "spawned"))
		answer_parents(argc, argv);
	else
		report(rank);
	prepare_to_finalize(rank, size);
	return MPI_Finalize();
}
