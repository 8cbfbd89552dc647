/* Rank 1 gives a bad buffer, which is first touched after the call. The argument chooses how. */
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

enum { LONG = 1 << 20 };

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	start();
	MPI_Request request;
	char *data = mmap(NULL, LONG, rank == 1 ? PROT_NONE : PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int length = strstr(argv[1], "long") ? LONG : 8;
	if (length == LONG) /* so that over TCP the kernel is first to meet the bad part */
		mprotect(data, LONG / 2, PROT_READ | PROT_WRITE);
	if (strstr(argv[1], "bcast")) {
		MPI_Ibcast(data, length, MPI_CHAR, 0, WORLD, &request); /* bcast */
	} else if (strstr(argv[1], "send") ? rank == 1 : rank == 0) {
		if (rank == 0)
			MPI_Recv(NULL, 0, MPI_INT, 1, 1, WORLD, MPI_STATUS_IGNORE);
		MPI_Isend(data, length, MPI_CHAR, next, 0, WORLD, &request); /* send */
	} else {
		MPI_Irecv(data, length, MPI_CHAR, previous, 0, WORLD, &request); /* receive */
		if (rank == 1)
			MPI_Send(NULL, 0, MPI_INT, 0, 1, WORLD);
	}
	if (rank == 1 && !strstr(argv[1], "wait"))
		pause();
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	return finish();
}
