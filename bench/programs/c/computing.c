/*
 * Ranks that compute, and exchange a word with their neighbours after each span. Rank 0 prints the most CPU time
 * that any rank's other threads took, as a share of its main thread's. Usage: computing MICROSECONDS
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double seconds(clockid_t clock)
{
	struct timespec t;

	clock_gettime(clock, &t);
	return t.tv_sec + t.tv_nsec * 1e-9;
}

static void compute(double span)
{
	double end = seconds(CLOCK_MONOTONIC) + span;

	while (seconds(CLOCK_MONOTONIC) < end)
		;
}

int main(int argc, char **argv)
{
	const double duration = 0.5;
	int rank, size, word;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	double span = atof(argv[1]) * 1e-6;
	MPI_Barrier(MPI_COMM_WORLD);

	double own = -seconds(CLOCK_THREAD_CPUTIME_ID), all = -seconds(CLOCK_PROCESS_CPUTIME_ID);
	for (long left = duration / span; left > 0; left--) {
		compute(span);
		MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, &word, 1, MPI_INT, (rank + size - 1) % size, 0,
			     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
	own += seconds(CLOCK_THREAD_CPUTIME_ID);
	all += seconds(CLOCK_PROCESS_CPUTIME_ID);

	double share = (all - own) / own, most;
	MPI_Reduce(&share, &most, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
	if (rank == 0)
		printf("%.9f\n", most);
	MPI_Finalize();
	return 0;
}
