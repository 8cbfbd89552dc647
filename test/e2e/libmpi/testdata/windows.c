/* One-sided access to every kind of window. An argument chooses a case that does not end well, or that needs a job to itself. */
#include <stdint.h>
#include <unistd.h>

#include "check.h"

enum { LONG = 30000, ROOM = LONG * 32 + 64 }; /* so that an access takes many messages */
enum kind { CREATED, ALLOCATED, DYNAMIC, KINDS };

/* A window of ROOM bytes, whose unit is a byte, and the displacement at which each rank's part starts. */
static MPI_Win window;
static char *memory;
static MPI_Aint start_of[16];

static void open_window(enum kind kind)
{
	MPI_Aint own = 0;
	if (kind == ALLOCATED)
		MPI_Win_allocate(ROOM, 1, MPI_INFO_NULL, WORLD, &memory, &window);
	else
		MPI_Alloc_mem(ROOM, MPI_INFO_NULL, &memory);
	if (kind == CREATED)
		MPI_Win_create(memory, ROOM, 1, MPI_INFO_NULL, WORLD, &window);
	if (kind == DYNAMIC) {
		MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
		MPI_Win_attach(window, memory + 100, ROOM - 100);
		MPI_Win_attach(window, memory, 100);
		MPI_Get_address(memory, &own);
	}
	MPI_Allgather(&own, 1, MPI_AINT, start_of, 1, MPI_AINT, WORLD);
}

static void close_window(enum kind kind)
{
	MPI_Win_free(&window);
	CHECK(window == MPI_WIN_NULL);
	if (kind != ALLOCATED)
		MPI_Free_mem(memory);
}

static void clear(void)
{
	MPI_Barrier(WORLD);
	memset(memory, 0, ROOM);
	MPI_Barrier(WORLD);
}

static MPI_Group group_of(int member)
{
	MPI_Group all, one;
	MPI_Win_get_group(window, &all);
	MPI_Group_incl(all, 1, &member, &one);
	MPI_Group_free(&all);
	return one;
}

static void fences_and_datatypes(void)
{
	static int out[2 * LONG], in[LONG];
	int *own = (int *)memory;
	MPI_Datatype backwards;
	MPI_Type_vector(LONG, 1, -1, MPI_INT, &backwards);
	backwards = committed(backwards);
	for (int i = 0; i < LONG; i++)
		out[2 * i] = rank + i;
	clear();
	MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
	MPI_Put(out, LONG, spaced_int(), next, start_of[next] + 4 * (LONG - 1), 1, backwards, window);
	MPI_Put(out, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, window);
	MPI_Type_free(&backwards);
	MPI_Win_fence(0, window);
	MPI_Get(in, LONG, MPI_INT, next, start_of[next], LONG, MPI_INT, window);
	MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
	for (int i = 0; i < LONG; i++)
		CHECK(own[LONG - 1 - i] == previous + i && in[LONG - 1 - i] == rank + i);
}

static void post_and_start(void)
{
	MPI_Group origin = group_of(previous), target = group_of(next);
	clear();
	for (int round = 1; round <= 4; round++) {
		int value[2] = {round, -1}, done = 0;
		MPI_Win_post(origin, 0, window);
		MPI_Win_start(target, 0, window);
		MPI_Put(value, 1, MPI_INT, next, start_of[next], 2, MPI_INT, window); /* shorter than its target */
		MPI_Win_complete(window);
		while (round % 2 && !done)
			MPI_Win_test(window, &done);
		if (!done)
			MPI_Win_wait(window);
		CHECK(((int *)memory)[0] == round && ((int *)memory)[1] == 0);
	}
}

/* Pairs have a gap inside, long doubles have no operator in Go, and neither these nor the doubles are aligned. */
static void accumulations(void)
{
	static struct { short value; int index; } pairs[LONG];
	static long double wide[LONG];
	static double plain[LONG];
	int best = size - 1, truth = 2 + rank;
	MPI_Aint wide_at = sizeof pairs + 1, plain_at = wide_at + sizeof wide, truth_at = plain_at + sizeof plain;
	for (int i = 0; i < LONG; i++) {
		pairs[i].value = 1 + rank;
		pairs[i].index = i + rank;
		wide[i] = plain[i] = i;
	}
	clear();
	MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
	MPI_Accumulate(pairs, LONG, MPI_SHORT_INT, 0, start_of[0], LONG, MPI_SHORT_INT, MPI_MAXLOC, window);
	MPI_Accumulate(wide, LONG, MPI_LONG_DOUBLE, 0, start_of[0] + wide_at, LONG, MPI_LONG_DOUBLE, MPI_SUM, window);
	MPI_Accumulate(plain, LONG, MPI_DOUBLE, 0, start_of[0] + plain_at, LONG, MPI_DOUBLE, MPI_SUM, window);
	MPI_Accumulate(&truth, 1, MPI_INT, 0, start_of[0] + truth_at, 1, MPI_INT, MPI_LXOR, window);
	MPI_Win_flush(0, window);
	MPI_Barrier(WORLD);
	MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, pairs, LONG, MPI_SHORT_INT, 0, start_of[0], LONG, MPI_SHORT_INT, MPI_NO_OP, window);
	MPI_Get(wide, LONG, MPI_LONG_DOUBLE, 0, start_of[0] + wide_at, LONG, MPI_LONG_DOUBLE, window);
	MPI_Get(plain, LONG, MPI_DOUBLE, 0, start_of[0] + plain_at, LONG, MPI_DOUBLE, window);
	MPI_Get(&truth, 1, MPI_INT, 0, start_of[0] + truth_at, 1, MPI_INT, window);
	MPI_Win_unlock(0, window);
	for (int i = 0; i < LONG; i++)
		CHECK(pairs[i].value == size && pairs[i].index == i + best && wide[i] == i * size && plain[i] == i * size);
	CHECK(truth == size % 2);
}

/* The standard forbids this, but it works on other MPIs. The burst is long enough to queue up. */
static void operand_reused_at_once(void)
{
	enum { BURST = 2000 };
	int64_t sum;
	clear();
	MPI_Win_fence(0, window);
	for (int64_t term = 1; term <= BURST; term++)
		MPI_Accumulate(&term, 1, MPI_INT64_T, 0, start_of[0], 1, MPI_INT64_T, MPI_SUM, window);
	MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
	memcpy(&sum, memory, sizeof sum);
	CHECK(rank != 0 || sum == (int64_t)size * BURST * (BURST + 1) / 2);
}

static void atomics_and_requests(void)
{
	long one = 1, zero = 0, mine = rank + 1, ticket, tickets, old, winners, got[2];
	MPI_Request requests[2];
	clear();
	MPI_Win_lock_all(0, window);
	MPI_Fetch_and_op(&one, &ticket, MPI_LONG, 0, start_of[0], MPI_SUM, window);
	MPI_Compare_and_swap(&mine, &zero, &old, MPI_LONG, 0, start_of[0] + 8, window);
	MPI_Win_flush_local_all(window);
	MPI_Allreduce(&ticket, &tickets, 1, MPI_LONG, MPI_SUM, WORLD);
	old = old == 0;
	MPI_Allreduce(&old, &winners, 1, MPI_LONG, MPI_SUM, WORLD);
	CHECK(tickets == size * (size - 1) / 2 && winners == 1);

	MPI_Rput(&mine, 1, MPI_LONG, next, start_of[next] + 16, 1, MPI_LONG, window, &requests[0]);
	MPI_Raccumulate(&mine, 1, MPI_LONG, next, start_of[next] + 24, 1, MPI_LONG, MPI_REPLACE, window, &requests[1]);
	MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
	MPI_Win_flush_all(window);
	MPI_Rget(&got[0], 1, MPI_LONG, next, start_of[next] + 16, 1, MPI_LONG, window, &requests[0]);
	MPI_Rget_accumulate(&one, 1, MPI_LONG, &got[1], 1, MPI_LONG, next, start_of[next] + 24, 1, MPI_LONG, MPI_SUM, window, &requests[1]);
	MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
	CHECK(got[0] == mine && got[1] == mine);
	MPI_Win_unlock_all(window);
}

/* A buffer may change as soon as a local flush returns, whatever its length. */
static void local_flushes(void)
{
	static int out[LONG];
	clear();
	MPI_Win_lock_all(0, window);
	for (int count = LONG; count > 0; count /= 10) {
		for (int i = 0; i < count; i++)
			out[i] = count;
		MPI_Put(out, count, MPI_INT, next, start_of[next] + 4 * count, count, MPI_INT, window);
		MPI_Win_flush_local(next, window);
		memset(out, 0, sizeof out);
	}
	MPI_Win_unlock_all(window);
	MPI_Barrier(WORLD);
	for (int count = LONG; count > 0; count /= 10)
		CHECK(((int *)memory)[count] == count && ((int *)memory)[2 * count - 1] == count);
}

/* Rank 0 calls no MPI function until all the others have counted under its lock. */
static void passive_target(void)
{
	clear();
	while (rank == 0 && __atomic_load_n((int *)memory, __ATOMIC_ACQUIRE) < 5 * (size - 1))
		usleep(1000);
	for (int i = 0; rank > 0 && i < 5; i++) {
		int count;
		MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
		MPI_Get(&count, 1, MPI_INT, 0, start_of[0], 1, MPI_INT, window);
		MPI_Win_flush(0, window);
		count++;
		MPI_Put(&count, 1, MPI_INT, 0, start_of[0], 1, MPI_INT, window);
		MPI_Win_unlock(0, window);
	}
}

/* Ranks 0 and 1 each need the other's lock, for which a writer already waits. */
static void readers_behind_writers(void)
{
	int value;
	MPI_Barrier(WORLD);
	if (rank < 2)
		MPI_Win_lock_all(0, window);
	MPI_Barrier(WORLD);
	if (rank < 2) {
		usleep(20000);
		MPI_Get(&value, 1, MPI_INT, 1 - rank, start_of[1 - rank], 1, MPI_INT, window);
		MPI_Win_unlock_all(window);
	} else {
		MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank % 2, 0, window);
		MPI_Win_unlock(rank % 2, window);
	}
}

/* The columns interleave, with each other and with the target's. */
static void transpose_within_the_window(void)
{
	int *own = (int *)memory;
	MPI_Datatype column;
	MPI_Type_vector(2, 1, 4, MPI_INT, &column);
	MPI_Type_create_resized(column, 0, sizeof(int), &column);
	column = committed(column);
	clear();
	own[2] = 1, own[3] = 2, own[6] = 3, own[7] = 4;
	MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
	MPI_Get(own, 2, column, rank, start_of[rank] + 8, 2, column, window);
	MPI_Win_unlock(rank, window);
	CHECK(own[0] == 1 && own[1] == 2 && own[4] == 3 && own[5] == 4);
}

static void units_that_differ(void)
{
	char bytes[64] = {0}, mark = 'x';
	int *unit, found;
	MPI_Win_create(bytes, sizeof bytes, 1 + rank, MPI_INFO_NULL, WORLD, &window);
	MPI_Win_get_attr(window, MPI_WIN_DISP_UNIT, &unit, &found);
	CHECK(found && *unit == 1 + rank);
	MPI_Win_fence(0, window);
	MPI_Put(&mark, 1, MPI_CHAR, next, 3, 1, MPI_CHAR, window);
	MPI_Win_fence(0, window);
	CHECK(bytes[3 * (1 + rank)] == 'x');
	MPI_Win_free(&window);
}

static void shared_memory(void)
{
	MPI_Comm node;
	MPI_Aint bytes;
	int local, ranks, unit, *own, *first;
	MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
	MPI_Comm_rank(node, &local);
	MPI_Comm_size(node, &ranks);
	MPI_Win_allocate_shared(sizeof(int), sizeof(int), MPI_INFO_NULL, node, &own, &window);
	MPI_Win_shared_query(window, MPI_PROC_NULL, &bytes, &unit, &first);
	CHECK(bytes == sizeof(int) && unit == sizeof(int) && own == first + local);
	MPI_Win_lock_all(0, window);
	*own = 100 + local;
	MPI_Win_sync(window);
	MPI_Barrier(node);
	MPI_Win_sync(window);
	for (int i = 0; i < ranks; i++)
		CHECK(first[i] == 100 + i);
	MPI_Win_unlock_all(window);
	MPI_Win_free(&window);
	if (ranks < size) {
		MPI_Comm_dup(WORLD, &node);
		MPI_Comm_set_errhandler(node, MPI_ERRORS_RETURN);
		FAILS(MPI_Win_allocate_shared(4, 4, MPI_INFO_NULL, node, &own, &window), MPI_ERR_RMA_SHARED);
	}
}

static int deleted, handled;

static int on_delete(MPI_Win win, int key, void *value, void *state)
{
	(void)key, (void)state;
	deleted += win == window && value == &deleted;
	return MPI_SUCCESS;
}

static void on_error(MPI_Win *win, int *code, ...)
{
	handled += *win == window && class_of(*code) == MPI_ERR_RANK;
}

static void properties(void)
{
	char text[MPI_MAX_OBJECT_NAME];
	int key, found, length, *flavor;
	void *base;
	MPI_Aint *bytes;
	MPI_Info hints;
	MPI_Errhandler handler;
	open_window(ALLOCATED);
	MPI_Win_get_attr(window, MPI_WIN_BASE, &base, &found);
	MPI_Win_get_attr(window, MPI_WIN_SIZE, &bytes, &found);
	MPI_Win_get_attr(window, MPI_WIN_CREATE_FLAVOR, &flavor, &found);
	CHECK(base == memory && (uintptr_t)base % 16 == 0 && *bytes == ROOM && *flavor == MPI_WIN_FLAVOR_ALLOCATE);
	MPI_Win_set_name(window, "halo");
	MPI_Win_get_name(window, text, &length);
	CHECK(strcmp(text, "halo") == 0);
	MPI_Info_create(&hints);
	MPI_Info_set(hints, "no_locks", "true");
	MPI_Win_set_info(window, hints);
	MPI_Win_get_info(window, &hints);
	MPI_Info_get(hints, "no_locks", sizeof text - 1, text, &found);
	CHECK(found && strcmp(text, "true") == 0);
	MPI_Win_create_errhandler(on_error, &handler);
	MPI_Win_set_errhandler(window, handler);
	MPI_Win_flush(size, window);
	MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, on_delete, &key, NULL);
	MPI_Win_set_attr(window, key, &deleted);
	close_window(ALLOCATED);
	CHECK(handled == 1 && deleted == 1);
}

static void mistakes(void)
{
	int two[2] = {0};
	open_window(CREATED);
	MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
	FAILS(MPI_Put(two, 1, MPI_INT, 0, 0, 1, MPI_INT, window), MPI_ERR_RMA_SYNC);
	FAILS(MPI_Win_flush_all(window), MPI_ERR_RMA_SYNC);
	FAILS(MPI_Win_wait(window), MPI_ERR_RMA_SYNC);
	FAILS(MPI_Win_get_group(window, NULL), MPI_ERR_ARG);
	FAILS(MPI_Win_lock(-7, 0, 0, window), MPI_ERR_LOCKTYPE);
	FAILS(MPI_Win_lock_all(1 << 20, window), MPI_ERR_ASSERT);
	FAILS(MPI_Win_attach(window, two, sizeof two), MPI_ERR_RMA_FLAVOR);
	MPI_Win_lock_all(0, window);
	FAILS(MPI_Win_unlock(0, window), MPI_ERR_RMA_SYNC);
	FAILS(MPI_Win_free(&window), MPI_ERR_RMA_SYNC);
	FAILS(MPI_Put(two, 1, MPI_INT, 0, ROOM - 3, 1, MPI_INT, window), MPI_ERR_RMA_RANGE);
	FAILS(MPI_Put(two, 1, MPI_INT, 0, INTPTR_MAX, 1, MPI_INT, window), MPI_ERR_RMA_RANGE);
	FAILS(MPI_Put(two, 1, MPI_INT, 0, -1, 1, MPI_INT, window), MPI_ERR_DISP);
	FAILS(MPI_Put(two, 2, MPI_INT, 0, 0, 1, MPI_INT, window), MPI_ERR_TRUNCATE);
	FAILS(MPI_Get(two, 1, MPI_INT, 0, 0, 2, MPI_INT, window), MPI_ERR_TRUNCATE);
	FAILS(MPI_Put(two, 1, MPI_INT, 0, 0, 1, MPI_FLOAT, window), MPI_ERR_TYPE);
	FAILS(MPI_Accumulate(two, 3, MPI_BYTE, 0, 0, 1, MPI_INT, MPI_BOR, window), MPI_ERR_TYPE);
	FAILS(MPI_Accumulate(two, 1, MPI_FLOAT, 0, 0, 1, MPI_FLOAT, MPI_BOR, window), MPI_ERR_OP);
	FAILS(MPI_Compare_and_swap(two, two, two + 1, MPI_FLOAT, 0, 0, window), MPI_ERR_TYPE);
	MPI_Win_unlock_all(window);
	close_window(CREATED);

	open_window(DYNAMIC);
	MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
	FAILS(MPI_Win_attach(window, memory + 99, 1), MPI_ERR_RMA_ATTACH);
	FAILS(MPI_Win_detach(window, memory + 1), MPI_ERR_RMA_ATTACH);
	close_window(DYNAMIC);
}

/* Rank 0 finalizes first, and its memory outlives that. */
static int never_freed(void)
{
	open_window(ALLOCATED);
	clear();
	if (rank > 0) {
		usleep(50000);
		MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
		MPI_Accumulate(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_MAX, window);
		MPI_Win_unlock(0, window);
	}
	finish();
	CHECK(rank > 0 || *(int *)memory == size - 1);
	return 0;
}

static void detached(void)
{
	open_window(DYNAMIC);
	MPI_Win_detach(window, memory);
	MPI_Barrier(WORLD);
	MPI_Win_lock_all(0, window);
	if (rank == 0)
		MPI_Put(&rank, 1, MPI_INT, 1, start_of[1], 1, MPI_INT, window);
	MPI_Win_unlock_all(window);
	MPI_Barrier(WORLD);
}

static void stalled(void)
{
	await_all_ranks();
	open_window(CREATED);
	MPI_Win_set_name(window, "halo");
	if (rank == 0)
		MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
	MPI_Barrier(WORLD);
	if (rank == 0)
		MPI_Win_post(group_of(1), 0, window);
	if (rank == 0)
		MPI_Win_wait(window); /* wait */
	if (rank == 1)
		MPI_Win_start(group_of(2), 0, window); /* start */
	if (rank == 2)
		MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window); /* lock */
}

int main(int argc, char **argv)
{
	const char *how = argc > 1 ? argv[1] : "";
	start();
	if (strcmp(how, "never-freed") == 0)
		return never_freed();
	if (strcmp(how, "detached") == 0)
		detached();
	if (strcmp(how, "stalled") == 0)
		stalled();
	for (enum kind kind = 0; kind < KINDS; kind++) {
		open_window(kind);
		fences_and_datatypes();
		post_and_start();
		accumulations();
		operand_reused_at_once();
		atomics_and_requests();
		local_flushes();
		passive_target();
		if (size >= 4)
			readers_behind_writers();
		transpose_within_the_window();
		close_window(kind);
	}
	units_that_differ();
	shared_memory();
	properties();
	mistakes();
	return finish();
}
