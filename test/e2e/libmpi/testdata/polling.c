/* Loops of tests and probes on two ranks. The argument chooses one, and the test finds its line by the comment. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "check.h"

static const char *chosen;
static atomic_int stop;

static int is(const char *name)
{
	return strcmp(chosen, name) == 0;
}

static void compute(double seconds)
{
	double until = MPI_Wtime() + seconds;
	while (MPI_Wtime() < until)
		continue;
}

/* A thread that the caller starts afterwards must share its CPU. */
static void keep_to_this_cpu(void)
{
	cpu_set_t cpus;
	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	CHECK(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
}

static void *compute_until_stopped(void *unused)
{
	if (is("starved-thread"))
		CHECK(setpriority(PRIO_PROCESS, gettid(), 19) == 0);
	while (!stop)
		continue;
	return unused;
}

static void probe_for_ever(void)
{
	int found = 0;
	while (!found && MPI_Wtime() >= 0)
		MPI_Iprobe(next, 6, WORLD, &found, MPI_STATUS_IGNORE); /* iprobe */
}

static void deadlock(void)
{
	int value, index, done = 0;
	MPI_Request request;
	MPI_Message message;
	if (is("spin") || is("sleep"))
		await_all_ranks();
	if (rank == 0)
		MPI_Irecv(&value, 1, MPI_INT, 1, 5, WORLD, &request);
	if (is("spin") && rank == 0) {
		while (!done)
			MPI_Test(&request, &done, MPI_STATUS_IGNORE); /* test */
	} else if (is("spin") || (is("finalized-probe") && rank == 0)) {
		probe_for_ever();
	} else if (is("finalized-test") && rank == 0) {
		while (!done)
			MPI_Testany(1, &request, &index, &done, MPI_STATUS_IGNORE); /* testany */
	} else if (is("sleep") && rank == 0) {
		for (; !done; usleep(1000))
			MPI_Testall(1, &request, &done, MPI_STATUSES_IGNORE); /* testall */
	} else if (is("sleep")) {
		for (; !done; usleep(20000))
			MPI_Improbe(0, 6, WORLD, &done, &message, MPI_STATUS_IGNORE); /* improbe */
	}
}

/* Rank 0 has work of one kind or another until rank 1 joins the barrier. */
static void work_between_tests(void)
{
	const struct itimerspec often = {{0, 5000000}, {0, 5000000}};
	int done = 0, timer = timerfd_create(CLOCK_MONOTONIC, 0), threaded = strstr(chosen, "thread") && rank == 0;
	int computes = is("short-work"), sleeps = is("work-and-sleep"), reads = is("read");
	uint64_t ticks;
	pthread_t thread;
	MPI_Request request;
	CHECK(timerfd_settime(timer, 0, &often, NULL) == 0);
	if (threaded && is("starved-thread"))
		keep_to_this_cpu();
	if (threaded)
		CHECK(pthread_create(&thread, NULL, compute_until_stopped, NULL) == 0);
	if (rank == 1)
		sleep(3);
	MPI_Ibarrier(WORLD, &request);
	while (!done) {
		if (computes)
			compute(1e-6);
		if (sleeps) {
			compute(2e-3);
			usleep(2000);
		}
		if (reads)
			CHECK(read(timer, &ticks, sizeof ticks) > 0);
		MPI_Test(&request, &done, MPI_STATUS_IGNORE);
	}
	stop = 1;
	if (threaded && !is("starved-thread")) /* which on a loaded machine may not run for seconds */
		pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	chosen = argv[1];
	start();
	if (is("spin") || is("sleep") || is("finalized-test") || is("finalized-probe"))
		deadlock();
	else
		work_between_tests();
	return finish();
}
