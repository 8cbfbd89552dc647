/* Collectives that are long enough to run in pieces. Rank 1 has contiguous data, and the others rows with gaps. */
#include "check.h"

enum { ROW = 1000, ROWS = 4500, GAP = -1 };

static int *values, stride;

static void fill(int factor)
{
	for (int i = 0; i < ROWS * stride; i++)
		values[i] = i % stride == ROW ? GAP : factor * (i / stride + i % stride);
}

static void holds(int factor)
{
	for (int i = 0; i < ROWS * stride; i++)
		CHECK(values[i] == (i % stride == ROW ? GAP : factor * (i / stride + i % stride)));
}

int main(void)
{
	MPI_Datatype rows;
	MPI_Request request;
	start();
	stride = rank == 1 ? ROW : ROW + 1;
	values = malloc(ROWS * stride * sizeof *values);
	MPI_Type_vector(ROWS, ROW, stride, MPI_INT, &rows);
	MPI_Type_commit(&rows);

	fill(rank + 1);
	MPI_Bcast(values, 1, rows, 0, WORLD);
	holds(1);
	MPI_Iallreduce(MPI_IN_PLACE, values, 1, rows, MPI_SUM, WORLD, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	holds(size);
	MPI_Reduce(rank == 0 ? MPI_IN_PLACE : values, values, 1, rows, MPI_SUM, 0, WORLD);
	holds(rank == 0 ? size * size : size);
	return finish();
}
