/* A job that goes on until it is killed, for the server to watch. Usage: watched communicate|compute|hang */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static volatile double sum;

static void compute(void)
{
	for (int i = 0; i < 1000000; i++)
		sum += 1;
}

int main(int argc, char **argv)
{
	int rank, word = 0;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Barrier(MPI_COMM_WORLD);
	puts("started");
	fflush(stdout);
	if (strcmp(argv[1], "hang") == 0 && rank == 0)
		MPI_Recv(&word, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	for (;;) {
		compute();
		if (strcmp(argv[1], "compute") != 0)
			MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	}
}
