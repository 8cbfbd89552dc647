/* The least that a real job does: start, pass a message round a ring, reduce, finish. ../ring is its Go twin. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	int rank, size;
	long mine, received, sum;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	mine = rank;
	MPI_Sendrecv(&mine, 1, MPI_LONG, (rank + 1) % size, 0, &received, 1, MPI_LONG, (rank + size - 1) % size, 0,
		     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Allreduce(&received, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
	if (rank == 0)
		printf("%d ranks, sum %ld\n", size, sum);
	MPI_Finalize();
	return 0;
}
