/* Prints the name of the MPI library that it was linked with. */
#include <mpi.h>
#include <stdio.h>

int main(void)
{
	char version[MPI_MAX_LIBRARY_VERSION_STRING];
	int length;

	MPI_Get_library_version(version, &length);
	puts(version);
	return 0;
}
