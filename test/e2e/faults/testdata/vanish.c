/* An MPICH program whose last rank exits without finalizing, once the others have stopped calling MPI. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <mpi.h>

int main(int argc, char **argv)
{
	const char request[] = "cmd=barrier_in\n";
	int rank, size, pmi = atoi(getenv("PMI_FD"));
	char reply[256];

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	/* PMI's barrier, since a rank can leave MPI's while another is still in it. */
	if (write(pmi, request, strlen(request)) < 0 || read(pmi, reply, sizeof(reply)) <= 0)
		return 3;
	while (rank != size - 1)
		pause();
	return 0;
}
