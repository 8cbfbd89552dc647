/* Short, long and strided messages, collectives and a window, between ranks half way round the job. */
#include "../../libmpi/testdata/check.h"

#include <signal.h>

enum { LONG = 300000 };

static int out[LONG], in[2 * LONG], to, from;

static void fill(int *values, int label)
{
	for (int i = 0; i < LONG; i++)
		values[i] = label * LONG + i;
}

static void expect(const int *values, int count, int stride, int label)
{
	for (int i = 0; i < count; i++)
		CHECK(values[i * stride] == label * LONG + i);
}

static void messages(int count)
{
	static const int constant[LONG] = {1}; /* in pages that nobody can write */
	MPI_Datatype spaced = spaced_int();
	fill(out, rank);
	MPI_Sendrecv(out, count, MPI_INT, to, 0, in, count, MPI_INT, from, 0, WORLD, MPI_STATUS_IGNORE);
	expect(in, count, 1, from);
	MPI_Sendrecv(constant, count, MPI_INT, to, 0, in, count, MPI_INT, from, 0, WORLD, MPI_STATUS_IGNORE);
	CHECK(memcmp(in, constant, count * sizeof *in) == 0);
	MPI_Sendrecv(out, count, MPI_INT, to, 0, in, count, spaced, from, 0, WORLD, MPI_STATUS_IGNORE);
	expect(in, count, 2, from);
	memset(out, 0, sizeof out);
	MPI_Sendrecv(in, count, spaced, from, 0, out, count, MPI_INT, to, 0, WORLD, MPI_STATUS_IGNORE);
	expect(out, count, 1, rank);
	MPI_Type_free(&spaced);
}

static void collectives(int count)
{
	fill(out, rank);
	MPI_Allreduce(out, in, count, MPI_INT, MPI_MAX, WORLD);
	expect(in, count, 1, size - 1);
	MPI_Bcast(out, count, MPI_INT, 1, WORLD);
	expect(out, count, 1, 1);
}

static void window(int count)
{
	int *local;
	MPI_Win win;
	MPI_Win_allocate(sizeof out, sizeof *out, MPI_INFO_NULL, WORLD, &local, &win);
	fill(out, rank);
	MPI_Win_fence(0, win);
	MPI_Put(out, count, MPI_INT, to, 0, count, MPI_INT, win);
	MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
	expect(local, count, 1, from);
	MPI_Win_lock(MPI_LOCK_SHARED, to, 0, win);
	MPI_Get(in, count, MPI_INT, to, 0, count, MPI_INT, win);
	MPI_Win_unlock(to, win);
	expect(in, count, 1, rank);
	MPI_Win_free(&win);
}

static volatile sig_atomic_t caught;

static void note(int number)
{
	caught = number;
}

int main(void)
{
	signal(SIGTERM, note);
	start();
	to = (rank + size / 2) % size;
	from = (rank + size - size / 2) % size;
	for (int count = 3; count <= LONG; count *= 10) {
		messages(count);
		collectives(count);
		window(count);
	}
	raise(SIGTERM);
	CHECK(caught == SIGTERM);
	return finish();
}
