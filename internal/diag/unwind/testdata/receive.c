#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
	int never;
	MPI_Init(&argc, &argv);
	puts("ready");
	fflush(stdout);
	MPI_Recv(&never, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* @receive */
	return MPI_Finalize();
}
