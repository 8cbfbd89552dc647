/* Stands in for Open MPI's libmpi_cxx where that is not installed. Open MPI 4's mpi.h makes
 * every C++ program import these, though only one that uses the namespace MPI calls them. */
#include <stdio.h>
#include <unistd.h>

static void refuse(void)
{
	dprintf(STDERR_FILENO, "gompi: this program uses Open MPI's C++ classes, but the loader cannot find libmpi_cxx.so.40; add its directory to LD_LIBRARY_PATH\n");
	_exit(1);
}

#define REFUSED(name) void name(void) __attribute__((alias("refuse")))

REFUSED(_ZN3MPI3Win4FreeEv);
REFUSED(_ZN3MPI4CommC2Ev);
REFUSED(_ZN3MPI8Datatype4FreeEv);
REFUSED(ompi_mpi_cxx_op_intercept);
