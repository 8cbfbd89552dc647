/* The C twin of gorank, which describes the modes. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <mpi.h>

static int rank, size;

static void check_sum(int round)
{
	long mine = rank + round, sum;

	MPI_Allreduce(&mine, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
	if (sum != (long)size * (size - 1) / 2 + (long)size * round) {
		printf("WRONG sum %ld\n", sum);
		exit(3);
	}
}

static void report(void)
{
	MPI_Comm node;
	int local_size, left, members[size];

	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &node);
	MPI_Comm_size(node, &local_size);
	MPI_Allgather(&rank, 1, MPI_INT, members, 1, MPI_INT, node);
	MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, &left, 1, MPI_INT, (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	printf("rank %d of %d is task %s on %s after %d with [", rank, size, getenv("SLURM_PROCID"), getenv("SLURMD_NODENAME"), left);
	for (int i = 0; i < local_size; i++)
		printf(i ? " %d" : "%d", members[i]);
	printf("]\n");
}

static void misbehave(const char *mode, const char *argument)
{
	if (!strcmp(mode, "wait"))
		while (access(argument, F_OK) != 0)
			usleep(10000);
	else if (!strcmp(mode, "exit"))
		exit(atoi(argument));
	else if (!strcmp(mode, "abort"))
		MPI_Abort(MPI_COMM_WORLD, atoi(argument));
	else if (!strcmp(mode, "killed"))
		raise(SIGKILL);
	else if (!strcmp(mode, "hog"))
		for (int i = 0; i < 2048; i++) {
			static char *volatile block;
			block = malloc(1 << 20);
			memset(block, 1, 1 << 20);
		}
}

static void on_signal(int number)
{
	if (write(STDOUT_FILENO, "signalled\n", 10) < 0)
		_exit(number);
}

#ifdef MPICH
/*
 * Over TCP, MPICH 4's MPI_Finalize now and then deadlocks under any launcher: one rank is still
 * closing its connections when its peer has stopped serving them. So do only its part with PMI.
 */
static int finalize(void)
{
	const char *requests[] = { "cmd=barrier_in\n", "cmd=finalize\n" };
	int fd = atoi(getenv("PMI_FD"));
	char reply[256];

	for (int i = 0; i < 2; i++)
		if (write(fd, requests[i], strlen(requests[i])) < 0 || read(fd, reply, sizeof(reply)) <= 0)
			_exit(1);
	_exit(0);
}
#else
#define finalize MPI_Finalize
#endif

int main(int argc, char **argv)
{
	const char *mode = argv[1], *argument = argc > 2 ? argv[2] : "";

	setvbuf(stdout, NULL, _IOLBF, 0);
	signal(SIGUSR1, on_signal);
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	check_sum(0);
	if (!strcmp(mode, "report"))
		report();
	else
		printf("ready %d\n", rank);
	for (int round = 1; !strcmp(mode, "loop") && round <= atoi(argument); round++) {
		check_sum(round);
		usleep(1000);
	}
	if (rank == size - 1)
		misbehave(mode, argument);
	check_sum(1);
	if (rank == 0)
		printf("finished with %d\n", size);
	return finalize();
}
