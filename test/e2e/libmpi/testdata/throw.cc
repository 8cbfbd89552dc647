// An error handler may throw.
#include "check.h"

static void raise(MPI_Comm *, int *code, ...)
{
	throw *code;
}

int main()
{
	start();
	MPI_Errhandler handler;
	MPI_Comm_create_errhandler(raise, &handler);
	MPI_Comm_set_errhandler(WORLD, handler);
	int caught = MPI_SUCCESS;
	try {
		MPI_Send(&rank, 1, MPI_INT, size, 0, WORLD);
	} catch (int code) {
		caught = code;
	}
	CHECK(caught == MPI_ERR_RANK && MPI_Barrier(WORLD) == MPI_SUCCESS);
	return finish();
}
