/* A record for each thread of the program's that calls MPI. Stall reports read
 * the list at any time, so a record is never freed: a later thread takes it over. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "front.h"

__thread struct gompi_thread *gompi_self;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t record_key;
static int records;

static void end_thread(void *record)
{
	struct gompi_thread *thread = record;
	gompi_self = NULL;
	__atomic_store_n(&thread->site, 0, __ATOMIC_RELAXED);
	__atomic_store_n(&thread->id, 0, __ATOMIC_RELEASE);
}

static void start_first_thread(void)
{
	pthread_key_create(&record_key, end_thread);
	gompi_load();
}

static struct gompi_thread *unused_record(void)
{
	for (struct gompi_thread *thread = gompi_front.threads; thread; thread = thread->next)
		if (__atomic_load_n(&thread->id, __ATOMIC_ACQUIRE) == 0)
			return thread;
	struct gompi_thread *thread = calloc(1, sizeof *thread);
	if (!thread)
		gompi_exit("no memory is left for a thread to call MPI");
	thread->next = gompi_front.threads;
	__atomic_store_n(&gompi_front.threads, thread, __ATOMIC_RELEASE);
	gompi_expect_threads(++records);
	return thread;
}

void gompi_load_once(void)
{
	static pthread_once_t loaded = PTHREAD_ONCE_INIT;
	gompi_give_signal_stack();
	pthread_once(&loaded, start_first_thread);
}

struct gompi_thread *gompi_adopt_thread(void)
{
	gompi_load_once();
	pthread_mutex_lock(&lock);
	struct gompi_thread *thread = unused_record();
	thread->timed_calls = 0;
	thread->callback = thread->exception = 0;
	__atomic_store_n(&thread->id, (int)syscall(SYS_gettid), __ATOMIC_RELEASE);
	pthread_mutex_unlock(&lock);
	pthread_setspecific(record_key, thread);
	gompi_self = thread;
	return thread;
}
