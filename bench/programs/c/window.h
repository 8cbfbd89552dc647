/* The operations of ../traffic/window.go, which describes them, for traffic.c. */
#include <stdint.h>

#include "traffic.h"

static MPI_Win win;
static void *part;      /* this rank's part of the window; "in" holds it before and after */
static int64_t counted; /* the iterations so far */
static bool skipped;    /* an atomic call returned something other than counted */

static void open_window(bool shared, bool counter)
{
	prepare_block();
	fill(in.data, bytes, seed(rank, 1));
	if (counter)
		memset(in.data, 0, bytes);
	counted = 0;
	skipped = false;
	part = in.data;
	if (shared)
		MPI_Win_allocate_shared(bytes, 8, MPI_INFO_NULL, WORLD, &part, &win);
	else
		MPI_Win_create(part, bytes, 8, MPI_INFO_NULL, WORLD, &win);
	MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
	memmove(part, in.data, bytes);
	MPI_Win_sync(win);
	MPI_Barrier(WORLD);
}

static void close_window(void)
{
	MPI_Win_sync(win);
	memmove(in.data, part, bytes);
	MPI_Win_unlock_all(win);
	MPI_Win_free(&win);
}

static void prepare_window(void)
{
	open_window(false, false);
}

static void prepare_shared_window(void)
{
	open_window(true, false);
}

static void prepare_counter(void)
{
	open_window(false, true);
}

static void prepare_shared_counter(void)
{
	open_window(true, true);
}

static void put(long n)
{
	for (long i = 0; i < n && rank == 0; i++) {
		MPI_Put(out.data, bytes / 8, MPI_INT64_T, 1, 0, bytes / 8, MPI_INT64_T, win);
		MPI_Win_flush(1, win);
	}
}

static bool finish_put(long n)
{
	(void)n;
	close_window();
	return rank != 1 || filled(in.data, bytes, seed(0, 0));
}

static void get(long n)
{
	for (long i = 0; i < n && rank == 0; i++) {
		MPI_Get(out.data, bytes / 8, MPI_INT64_T, 1, 0, bytes / 8, MPI_INT64_T, win);
		MPI_Win_flush_local(1, win);
	}
}

static bool finish_get(long n)
{
	(void)n;
	close_window();
	return rank != 0 || filled(out.data, bytes, seed(1, 1));
}

static void fetch_add(long n)
{
	const int64_t one = 1;
	int64_t before;

	for (long i = 0; i < n; i++, counted++) {
		if (rank != 0)
			continue;
		MPI_Fetch_and_op(&one, &before, MPI_INT64_T, 1, 0, MPI_SUM, win);
		MPI_Win_flush(1, win);
		skipped |= before != counted;
	}
}

static void compare_swap(long n)
{
	for (long i = 0; i < n; i++, counted++) {
		const int64_t next = counted + 1;
		int64_t before;

		if (rank != 0)
			continue;
		MPI_Compare_and_swap(&next, &counted, &before, MPI_INT64_T, 1, 0, win);
		MPI_Win_flush(1, win);
		skipped |= before != counted;
	}
}

static bool finish_counter(long n)
{
	(void)n;
	close_window();
	return !skipped && (rank != 1 || *(int64_t *)in.data == counted);
}
