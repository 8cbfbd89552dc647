/* Go's runtime starts its threads with the two functions below. They are hidden, so they
 * replace the C library's for this shared library alone. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>

#define HIDDEN __attribute__((visibility("hidden")))

enum {
	/* Go runs little on a thread's own stack, and the default is all of ulimit -s. */
	STACK_SIZE = 2 << 20,
	/* The runtime starts itself on its first thread, which then starts the monitor. */
	MONITOR_THREAD = 2,
	/* While calls come and go the monitor sleeps for 20 us at a time, and takes a tenth of
	 * a core. Nothing waits for it, since package binding keeps processors spare. */
	MONITOR_SLACK_NS = 10000000,
};

static __typeof__(pthread_create) *real_create;
static __typeof__(pthread_attr_init) *real_attr_init;
static size_t stack_size = STACK_SIZE;
static long program_slack;
static int threads_started;

/* The C library takes a thread's own variables from its stack, and threadprivate arrays can be large. */
static int add_thread_variables(struct dl_phdr_info *library, size_t size, void *unused)
{
	for (int i = 0; i < library->dlpi_phnum; i++)
		if (library->dlpi_phdr[i].p_type == PT_TLS)
			stack_size += library->dlpi_phdr[i].p_memsz;
	return 0;
}

static void prepare(void)
{
	real_create = (__typeof__(real_create))dlsym(RTLD_DEFAULT, "pthread_create");
	real_attr_init = (__typeof__(real_attr_init))dlsym(RTLD_DEFAULT, "pthread_attr_init");
	dl_iterate_phdr(add_thread_variables, NULL);
	program_slack = prctl(PR_GET_TIMERSLACK);
}

static pthread_once_t prepared = PTHREAD_ONCE_INIT;

HIDDEN int pthread_attr_init(pthread_attr_t *attributes)
{
	pthread_once(&prepared, prepare);
	int error = real_attr_init(attributes);
	return error ? error : pthread_attr_setstacksize(attributes, stack_size);
}

struct start {
	void *(*function)(void *);
	void *argument;
	long slack;
};

static void *run_thread(void *memory)
{
	struct start start = *(struct start *)memory;
	free(memory);
	prctl(PR_SET_NAME, "gompi"); /* by which stall reports tell it from the program's */
	prctl(PR_SET_TIMERSLACK, start.slack);
	return start.function(start.argument);
}

HIDDEN int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *), void *argument)
{
	pthread_once(&prepared, prepare);
	struct start *start = malloc(sizeof *start);
	if (!start)
		return EAGAIN;
	int is_monitor = __atomic_add_fetch(&threads_started, 1, __ATOMIC_RELAXED) == MONITOR_THREAD;
	*start = (struct start){function, argument, is_monitor ? MONITOR_SLACK_NS : program_slack};
	int error = real_create(thread, attributes, run_thread, start);
	if (error)
		free(start);
	return error;
}
