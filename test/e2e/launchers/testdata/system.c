/* Runs the shell command in its argument between init and finalize. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	if (system(argv[1]) != 0)
		MPI_Abort(MPI_COMM_WORLD, 99);
	return MPI_Finalize();
}
