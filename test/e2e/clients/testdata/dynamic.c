/* MPI's dynamic process management. The argument picks the feature. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static int rank, size;

static void report(const char *who, MPI_Comm inter, int high)
{
	MPI_Comm all;
	int remote, merged, one = 1, total;

	MPI_Comm_remote_size(inter, &remote);
	MPI_Intercomm_merge(inter, high, &all);
	MPI_Comm_rank(all, &merged);
	MPI_Allreduce(&one, &total, 1, MPI_INT, MPI_SUM, all);
	printf("%s %d of %d: %d remote, %d of %d merged\n", who, rank, size, remote, merged, total);
	fflush(stdout);
	MPI_Comm_free(&all);
	MPI_Comm_disconnect(&inter);
}

/* The lower half of the ranks publishes a port, and the upper half connects to it. */
static void connect_halves(void)
{
	char port[MPI_MAX_PORT_NAME] = "";
	int upper = rank >= size / 2;
	MPI_Comm half, inter;

	MPI_Comm_split(MPI_COMM_WORLD, upper, rank, &half);
	if (rank == 0) {
		MPI_Open_port(MPI_INFO_NULL, port);
		MPI_Publish_name("ocean", MPI_INFO_NULL, port);
	}
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == size / 2)
		MPI_Lookup_name("ocean", MPI_INFO_NULL, port);
	if (upper)
		MPI_Comm_connect(port, MPI_INFO_NULL, 0, half, &inter);
	else
		MPI_Comm_accept(port, MPI_INFO_NULL, 0, half, &inter);
	report(upper ? "client" : "server", inter, upper);
	if (rank == 0) {
		MPI_Unpublish_name("ocean", MPI_INFO_NULL, port);
		MPI_Close_port(port);
	}
	MPI_Comm_free(&half);
}

static void spawn(char *program)
{
	char *args[] = {"spawn", NULL};
	MPI_Comm inter;

	MPI_Comm_get_parent(&inter);
	if (inter != MPI_COMM_NULL) {
		report("child", inter, 1);
		return;
	}
	MPI_Comm_spawn(program, args, 3, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter, MPI_ERRCODES_IGNORE);
	report("parent", inter, 0);
}

static int sessions(void)
{
#ifdef MPI_SESSION_NULL
	MPI_Session session;
	MPI_Group group;
	MPI_Comm comm;
	int sum, sets;

	MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
	MPI_Session_get_num_psets(session, MPI_INFO_NULL, &sets);
	MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
	MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
	MPI_Comm_rank(comm, &rank);
	MPI_Comm_size(comm, &size);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
	printf("session %d of %d: sum %d, built-in sets %d\n", rank, size, sum, sets >= 2);
	MPI_Comm_free(&comm);
	MPI_Group_free(&group);
	return MPI_Session_finalize(&session);
#else
	return 2;
#endif
}

int main(int argc, char **argv)
{
	if (strcmp(argv[1], "sessions") == 0)
		return sessions();
	if (strcmp(argv[1], "two-sessions") == 0)
		return sessions() || sessions();
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	if (strcmp(argv[1], "connect") == 0)
		connect_halves();
	else
		spawn(argc > 2 ? argv[2] : argv[0]);
	return MPI_Finalize();
}
