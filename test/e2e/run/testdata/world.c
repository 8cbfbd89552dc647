/* Reports each rank's place, its node's size and a sum over all ranks. With
 * "wait" the ranks then wait for ever; with "spawn" they start two children. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	MPI_Comm node, other;
	int rank, size, local, sum, value = 0;
	char host[64] = "";

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Comm_get_parent(&other);
	if (other != MPI_COMM_NULL) {
		MPI_Bcast(&value, 1, MPI_INT, 0, other);
		printf("child %d of %d got %d\n", rank, size, value);
		MPI_Comm_disconnect(&other);
		return MPI_Finalize();
	}

	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
	MPI_Comm_size(node, &local);
	MPI_Comm_free(&node);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	gethostname(host, sizeof host - 1);
	printf("rank %d of %d on %s sum %d local %d\n", rank, size, host, sum, local);
	fflush(stdout);

	if (strcmp(mode, "wait") == 0)
		pause();
	if (strcmp(mode, "spawn") == 0) {
		MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
		value = 7;
		MPI_Bcast(&value, 1, MPI_INT, rank == 0 ? MPI_ROOT : MPI_PROC_NULL, other);
		MPI_Comm_disconnect(&other);
	}
	return MPI_Finalize();
}
