/* The solver of examples/heat, in C: heat -n CELLS -steps STEPS. It reports as that program does. */
#include <math.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int rank, size, n, rows;

static double initial_heat(double x, double y)
{
	if (fabs(hypot(x - 0.4, y - 0.42) - 0.25) < 0.045)
		return 1;
	if (hypot(x - 0.4, y - 0.42) < 0.09 || hypot(x - 0.8, y - 0.72) < 0.1)
		return 0.9;
	return fabs(y - 0.86) < 0.03 && x > 0.1 && x < 0.6 ? 0.8 : 0;
}

static void plan_halo(double *cells, MPI_Request *halo)
{
	enum { UPWARDS, DOWNWARDS };
	const int above = rank > 0 ? rank - 1 : MPI_PROC_NULL, below = rank + 1 < size ? rank + 1 : MPI_PROC_NULL;

	MPI_Recv_init(cells, n, MPI_DOUBLE, above, DOWNWARDS, MPI_COMM_WORLD, &halo[0]);
	MPI_Recv_init(cells + (rows + 1) * n, n, MPI_DOUBLE, below, UPWARDS, MPI_COMM_WORLD, &halo[1]);
	MPI_Send_init(cells + n, n, MPI_DOUBLE, above, UPWARDS, MPI_COMM_WORLD, &halo[2]);
	MPI_Send_init(cells + rows * n, n, MPI_DOUBLE, below, DOWNWARDS, MPI_COMM_WORLD, &halo[3]);
}

static double step(double *restrict next, const double *restrict cells)
{
	double change = 0;

	for (int i = 1; i <= rows; i++)
		for (int at = i * n + 1; at < (i + 1) * n - 1; at++) {
			next[at] = 0.25 * ((cells[at - n] + cells[at + n]) + (cells[at - 1] + cells[at + 1]));
			if (fabs(next[at] - cells[at]) > change)
				change = fabs(next[at] - cells[at]);
		}
	return change;
}

static void leave(int signal)
{
	(void)signal;
	_exit(0);
}

int main(int argc, char **argv)
{
	MPI_Request halos[2][4];
	MPI_Status statuses[4];
	double *band[2], change = 0, communication = 0;

	if (argc != 5) {
		fputs("usage: heat -n CELLS -steps STEPS\n", stderr);
		return 2;
	}
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	n = atoi(argv[2]);
	const int steps = atoi(argv[4]), first = rank * n / size;
	rows = (rank + 1) * n / size - first;
	for (int i = 0; i < 2; i++) {
		band[i] = calloc((size_t)(rows + 2) * n, sizeof(double));
		if (!band[i])
			MPI_Abort(MPI_COMM_WORLD, 1);
		plan_halo(band[i], halos[i]);
	}
	for (int i = 0; i < rows; i++)
		for (int j = 1; j < n - 1; j++)
			band[0][(i + 1) * n + j] = initial_heat((double)j / n, (double)(first + i) / n);

	double *waits = calloc(steps, sizeof(double));
	if (!waits)
		MPI_Abort(MPI_COMM_WORLD, 1);

	MPI_Barrier(MPI_COMM_WORLD);
	const double began = MPI_Wtime();
	for (int s = 0; s < steps; s++) {
		double start = MPI_Wtime();
		MPI_Startall(4, halos[s % 2]);
		MPI_Waitall(4, halos[s % 2], statuses);
		waits[s] += MPI_Wtime() - start;

		const double mine = step(band[1 - s % 2], band[s % 2]);

		start = MPI_Wtime();
		MPI_Allreduce(&mine, &change, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
		waits[s] += MPI_Wtime() - start;
	}
	const double total = MPI_Wtime() - began;

	MPI_Allreduce(MPI_IN_PLACE, waits, steps, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
	for (int s = 0; s < steps; s++)
		communication += waits[s];
	if (rank == 0)
		printf("heat: %d x %d cells, %d steps on %d ranks, last change %.3g\ntime: total %.6fs, communication %.6fs\n",
		       n, n, steps, size, change, total, communication);
	for (int i = 0; i < 8; i++)
		MPI_Request_free(&halos[i / 4][i % 4]);
	/* Over TCP, MPICH 4 often deadlocks in MPI_Finalize, under any launcher. The figures are already out. */
	fflush(stdout);
	signal(SIGALRM, leave);
	alarm(2);
	MPI_Finalize();
	return 0;
}
