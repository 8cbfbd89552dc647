/* Prints how many ranks Open MPI finds on each rank's socket, NUMA node and hardware thread. */
#include <mpi.h>
#include <stdio.h>

static int sharing(int type)
{
	MPI_Comm part;
	int size;

	MPI_Comm_split_type(MPI_COMM_WORLD, type, 0, MPI_INFO_NULL, &part);
	MPI_Comm_size(part, &size);
	MPI_Comm_free(&part);
	return size;
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	int socket = sharing(OMPI_COMM_TYPE_SOCKET);
	int numa = sharing(OMPI_COMM_TYPE_NUMA);
	int thread = sharing(OMPI_COMM_TYPE_HWTHREAD);
	printf("socket %d, NUMA node %d, thread %d\n", socket, numa, thread);
	return MPI_Finalize();
}
