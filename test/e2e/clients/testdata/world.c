/* Prints each rank's view of the job, after traffic within and between nodes. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int rank, size, local, leader, sum, left;
	MPI_Comm node;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &node);
	MPI_Comm_size(node, &local);
	MPI_Allreduce(&rank, &leader, 1, MPI_INT, MPI_MIN, node);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, &left, 1, MPI_INT, MPI_ANY_SOURCE, 0,
		     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	printf("rank %d of %d: %d on the node of %d, sum %d, left %d\n", rank, size, local, leader, sum, left);
	fflush(stdout);
	if (argc > 1 && strcmp(argv[1], "fail") == 0 && rank == 1)
		return 3;
	if (argc > 1) /* wait to be killed */
		pause();
	MPI_Comm_free(&node);
	return MPI_Finalize();
}
