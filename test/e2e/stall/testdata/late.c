/* Rank 1 calls MPI_Init only once the file named by the argument exists. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	puts("started");
	fflush(stdout);
	while (atoi(getenv("SLURM_PROCID")) == 1 && access(argv[1], F_OK) != 0)
		usleep(50000);
	MPI_Init(&argc, &argv);
	return MPI_Finalize();
}
