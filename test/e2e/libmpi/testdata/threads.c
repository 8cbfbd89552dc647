/* MPI_THREAD_MULTIPLE. With no argument it checks results. An argument chooses a case for stall reports. */
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

#include "check.h"

enum { THREADS = 4, ROUNDS = 40, LONG = 1 << 16 };

static MPI_Comm comms[THREADS];
static MPI_Request shared;
static MPI_Op sum;

static pthread_t begin(void *(*body)(void *), intptr_t number)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, body, (void *)number) == 0);
	return thread;
}

static void on_threads(void *(*body)(void *), int count)
{
	pthread_t threads[THREADS];
	for (int i = 0; i < count; i++)
		threads[i] = begin(body, i);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static void add(void *in, void *inout, int *length, MPI_Datatype *type)
{
	int bytes;
	MPI_Type_size(*type, &bytes);
	CHECK(bytes == sizeof(int));
	for (int i = 0; i < *length; i++)
		((int *)inout)[i] += ((int *)in)[i];
}

static void *communicate(void *argument)
{
	int me = (int)(intptr_t)argument, index, *data = calloc(LONG, sizeof *data);
	for (int round = 0; round < ROUNDS; round++) {
		int n = me + round, total = 0, length = round % 8 ? 1 : LONG;
		MPI_Comm dup;
		MPI_Message message;
		MPI_Request r[2];
		data[length - 1] = n;
		MPI_Bsend(data, length, MPI_INT, next, me, WORLD);
		data[length - 1] = -1;
		MPI_Mprobe(previous, me, WORLD, &message, MPI_STATUS_IGNORE);
		MPI_Imrecv(data, length, MPI_INT, &message, r);
		MPI_Comm_dup(comms[me], &dup);
		MPI_Iallreduce(&n, &total, 1, MPI_INT, sum, dup, r + 1);
		MPI_Waitany(2, r, &index, MPI_STATUS_IGNORE);
		MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
		CHECK(data[length - 1] == n && total == n * size);
		MPI_Comm_free(&dup);
		MPI_Allreduce(MPI_IN_PLACE, &n, 1, MPI_INT, MPI_SUM, comms[me]);
		CHECK(n == total);
	}
	MPI_Buffer_flush();
	free(data);
	return NULL;
}

/* The threads share the front's shortcuts, which each MPI_Comm_free ends. */
static void *send_beside_frees(void *argument)
{
	enum { MESSAGES = 300 };
	int me = (int)(intptr_t)argument, got;
	for (int i = 0; i < MESSAGES; i++) {
		MPI_Send(&i, 1, MPI_INT, next, me, WORLD);
		MPI_Comm_size(WORLD, &got);
		CHECK(got == size);
		if (i % 30 == me) {
			MPI_Comm dup;
			MPI_Comm_dup(comms[me], &dup);
			MPI_Comm_free(&dup);
		}
	}
	for (int i = 0; i < MESSAGES; i++) {
		MPI_Recv(&got, 1, MPI_INT, previous, me, WORLD, MPI_STATUS_IGNORE);
		CHECK(got == i);
	}
	return NULL;
}

/* Each thread blocks in another call, until the one before it has sent. */
static void *relay(void *argument)
{
	int me = (int)(intptr_t)argument, n = 0;
	if (me == 0)
		MPI_Probe(0, me, MPI_COMM_SELF, MPI_STATUS_IGNORE);
	if (me == 1)
		MPI_Sendrecv_replace(&n, 1, MPI_INT, MPI_PROC_NULL, 0, 0, me, MPI_COMM_SELF, MPI_STATUS_IGNORE);
	else if (me < THREADS - 1)
		MPI_Recv(&n, 1, MPI_INT, 0, me, MPI_COMM_SELF, MPI_STATUS_IGNORE);
	CHECK(n == THREADS - 1 - me);
	n++;
	if (me > 0)
		MPI_Ssend(&n, 1, MPI_INT, 0, me - 1, MPI_COMM_SELF);
	return NULL;
}

/* Ranks make the calls in different orders, as their threads might. */
static void groups_with_tags(void)
{
	MPI_Group all;
	MPI_Comm made[2];
	MPI_Comm_group(WORLD, &all);
	for (int i = 0; i < 2; i++)
		MPI_Comm_create_group(WORLD, all, (i + rank) % 2, made + (i + rank) % 2);
	for (int tag = 0; tag < 2; tag++) {
		int highest;
		MPI_Allreduce(&tag, &highest, 1, MPI_INT, MPI_MAX, made[tag]);
		CHECK(highest == tag);
	}
}

static void *cancel_shared(void *copy)
{
	usleep(20000); /* so that as a rule the wait has begun */
	MPI_Cancel(copy);
	return NULL;
}

static void cancel_a_wait(void)
{
	int cancelled;
	MPI_Status status;
	MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &shared);
	MPI_Request copy = shared;
	pthread_t other = begin(cancel_shared, (intptr_t)&copy);
	MPI_Wait(&shared, &status);
	MPI_Test_cancelled(&status, &cancelled);
	CHECK(cancelled);
	pthread_join(other, NULL);
}

static void *complete_shared(void *unused)
{
	MPI_Grequest_complete(shared);
	return unused;
}

/* A callback may wait for another thread's call. */
static int delete_by_thread(MPI_Comm comm, int key, void *value, void *state)
{
	(void)comm, (void)key, (void)value, (void)state;
	on_threads(complete_shared, 1);
	return MPI_SUCCESS;
}

static void complete_by_threads(void)
{
	int key;
	MPI_Grequest_start(NULL, NULL, NULL, NULL, &shared);
	MPI_Request copy = shared;
	pthread_t other = begin(complete_shared, 0);
	MPI_Wait(&copy, MPI_STATUS_IGNORE);
	pthread_join(other, NULL);

	MPI_Grequest_start(NULL, NULL, NULL, NULL, &shared);
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delete_by_thread, &key, NULL);
	MPI_Comm_set_attr(WORLD, key, NULL);
	MPI_Comm_delete_attr(WORLD, key);
	MPI_Wait(&shared, MPI_STATUS_IGNORE);
}

static void check_results(void)
{
	MPI_Op_create(add, 1, &sum);
	MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
	on_threads(communicate, THREADS);
	on_threads(send_beside_frees, THREADS);
	on_threads(relay, THREADS);
	groups_with_tags();
	cancel_a_wait();
	complete_by_threads();
}

static void *wait_for_ever(void *second)
{
	if (second)
		MPI_Barrier(comms[rank]); /* barrier */
	else
		MPI_Recv(NULL, 0, MPI_INT, next, 5, WORLD, MPI_STATUS_IGNORE); /* receive */
	return NULL;
}

static void *poll_for_ever(void *tag)
{
	for (int found = 0; !found;)
		MPI_Iprobe(next, (int)(intptr_t)tag, WORLD, &found, MPI_STATUS_IGNORE); /* iprobe */
	return NULL;
}

static void *listen(void *unused)
{
	MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
	return unused;
}

/* It outlasts the time after which a receive fails because every other rank has finalized. */
static void work_beside_a_listener(void)
{
	pthread_t listener = begin(listen, 0);
	usleep(3500000);
	MPI_Send(NULL, 0, MPI_INT, rank, 0, WORLD);
	pthread_join(listener, NULL);
}

static void *enter_barrier(void *unused)
{
	MPI_Barrier(WORLD);
	return unused;
}

/* The pause only makes it likely that the receive has begun. If it has not, it is refused in other words. */
static void finalize_beside_a_listener(void)
{
	pthread_t listener = begin(listen, 0);
	usleep(200000);
	MPI_Finalize();
	pthread_join(listener, NULL);
}

int main(int argc, char **argv)
{
	int provided;
	MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
	CHECK(provided == MPI_THREAD_MULTIPLE);
	find_neighbours();
	if (argc > 1)
		await_all_ranks();
	for (int i = 0; i < THREADS; i++)
		MPI_Comm_dup(WORLD, comms + i);
	if (argc == 1)
		check_results();
	else if (strcmp(argv[1], "wait") == 0)
		on_threads(wait_for_ever, 2);
	else if (strcmp(argv[1], "poll") == 0)
		on_threads(poll_for_ever, 2);
	else if (strcmp(argv[1], "finalize") == 0)
		finalize_beside_a_listener();
	else if (strcmp(argv[1], "overlap") == 0 && rank == 0)
		on_threads(enter_barrier, 2);
	else if (strcmp(argv[1], "overlap") == 0)
		listen(NULL);
	else if (rank == 0)
		work_beside_a_listener();
	return finish();
}
