/* With the arguments "abort CODE FILE", the last rank aborts once the file exists, and goes on if MPI_Abort returns. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int rank, size;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	printf("ready %d\n", rank);
	fflush(stdout);
	while (rank != size - 1 || access(argv[3], F_OK) != 0)
		usleep(10000);
	MPI_Abort(MPI_COMM_WORLD, atoi(argv[2]));
	for (;;)
		usleep(10000);
}
