/* What the test programs share. Each ends with finish, which prints a line that says which MPI it ran on. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, size, next, previous;

#define CHECK(condition) \
	do { \
		if (!(condition)) { \
			fprintf(stderr, "%s:%d: rank %d: not true: %s\n", __FILE__, __LINE__, rank, #condition); \
			exit(3); \
		} \
	} while (0)

#define FAILS(call, wanted) CHECK(class_of(call) == (wanted))

static inline int class_of(int code)
{
	int found;
	MPI_Error_class(code, &found);
	return found;
}

static inline void find_neighbours(void)
{
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &size);
	next = (rank + 1) % size;
	previous = (rank + size - 1) % size;
}

static inline void start(void)
{
	MPI_Init(NULL, NULL);
	find_neighbours();
}

/* For a test with a short GOMPI_STALL_ABORT, to which a rank that is slow to start is a stall. A message to itself is progress. */
static inline void await_all_ranks(void)
{
	MPI_Request request;
	MPI_Ibarrier(WORLD, &request);
	for (int done = 0; !done; MPI_Test(&request, &done, MPI_STATUS_IGNORE)) {
		MPI_Sendrecv_replace(&done, 1, MPI_INT, 0, 0, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
		usleep(5000);
	}
}

static inline int finish(void)
{
	static char library[MPI_MAX_LIBRARY_VERSION_STRING];
	int length;
	MPI_Finalize();
	MPI_Get_library_version(library, &length);
	if (rank == 0)
		printf("%d ranks passed on %.5s\n", size, library);
	return 0;
}

static inline MPI_Datatype committed(MPI_Datatype type)
{
	MPI_Type_commit(&type);
	return type;
}

/* Ints that lie two apart. */
static inline MPI_Datatype spaced_int(void)
{
	MPI_Datatype type;
	MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &type);
	return committed(type);
}
