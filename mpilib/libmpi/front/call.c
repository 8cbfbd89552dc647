/* The way from an entry point into Go, and back. */
#include <fenv.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "front.h"

void gompi_exit(const char *format, ...)
{
	char text[1024];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	fflush(stdout);
	dprintf(STDERR_FILENO, "gompi: %s\n", text);
	_exit(1);
}

static int floating_point_traps(void)
{
#ifdef __x86_64__
	/* fegetexcept asks only the x87 unit, which Go does not use. */
	const unsigned all_masked = 0x1f80;
	return (__builtin_ia32_stmxcsr() & all_masked) != all_masked;
#else
	return fegetexcept() > 0;
#endif
}

/* Go's arithmetic counts on no exception being trapped. */
__attribute__((noinline)) static void enter_holding_traps(gompi_export *function, uintptr_t argument)
{
	fenv_t saved;
	feholdexcept(&saved);
	function(argument);
	fesetenv(&saved);
}

static inline void enter_go(gompi_export *function, uintptr_t argument)
{
	if (floating_point_traps())
		enter_holding_traps(function, argument);
	else
		function(argument);
}

void gompi_wake_sleeper(int peer)
{
	if (gompi_misses_handlers)
		gompi_find_new_handlers();
	enter_go(gompi_wake, peer);
}

static void *dispatch_on_thread(void *call)
{
	enter_go(gompi_dispatch, (uintptr_t)call);
	return NULL;
}

static bool in_signal_handler(void)
{
	stack_t stack;
	return sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_ONSTACK;
}

/* The call that a handler has interrupted may hold a lock of Go's runtime, or keep the collector from
 * stopping the world. The abort then never ends, so this ends the process without Go or a stream. */
static _Noreturn void await_abort_in_handler(pthread_t thread, int code)
{
	enum { PATIENCE_SECONDS = 8 }; /* more than grace.AbortAnswer and grace.ManagerLoss together */
	struct timespec deadline;
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += PATIENCE_SECONDS;
	pthread_timedjoin_np(thread, NULL, &deadline);

	char text[256];
	int length = snprintf(text, sizeof text,
		"gompi: a signal handler called MPI_Abort with code %d, and the library is blocked; exiting without it\n", code);
	__attribute__((unused)) ssize_t written = write(STDERR_FILENO, text, length);
	_exit(code);
}

/* A watchdog calls MPI_Abort while another call hangs, so this takes no lock. If it is a
 * signal handler, its thread may be inside Go already, so the call gets a thread of its own. */
static _Noreturn void abort_job(struct gompi_call *call, int code)
{
	pthread_t thread;
	gompi_load_once();
	if (pthread_create(&thread, NULL, dispatch_on_thread, call) == 0) {
		if (in_signal_handler())
			await_abort_in_handler(thread, code);
		pthread_join(thread, NULL);
	}
	gompi_exit("the program called MPI_Abort, and no thread could be started to tell the launcher");
}

static int64_t nanoseconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Stall reports ask how long the program runs between its tests. Go cannot tell that from the cost of being called. */
static void end_gap(struct gompi_thread *thread)
{
	int64_t entered = nanoseconds();
	int64_t clock_cost = nanoseconds() - entered;
	if (thread->left_at && entered - thread->left_at > clock_cost)
		thread->outside_ns += entered - thread->left_at - clock_cost;
	thread->left_at = 0;
	thread->timed_calls--;
}

/* Returns the exception that has left a callback of the call, or 0. */
static uintptr_t run(struct gompi_call *call)
{
	struct gompi_thread *thread = call->thread;
	const uint64_t outer_site = thread->site; /* of the call whose callback makes this one */
	const uintptr_t outer_callback = thread->callback, outer_exception = thread->exception;
	if (outer_site)
		gompi_check_nested_call(thread);
	thread->callback = thread->exception = 0;
	__atomic_store_n(&thread->site, call->site, __ATOMIC_RELAXED);

	if (thread->timed_calls)
		end_gap(thread);
	enter_go(gompi_dispatch, (uintptr_t)call);
	if (thread->timed_calls)
		thread->left_at = nanoseconds();

	const uintptr_t exception = thread->exception;
	__atomic_store_n(&thread->site, outer_site, __ATOMIC_RELAXED);
	thread->callback = outer_callback;
	thread->exception = outer_exception;
	return exception;
}

int gompi_call(int function, int language, const intptr_t *args, void *caller)
{
	if (gompi_forked)
		gompi_exit("process %d calls MPI, but was forked after MPI_Init; only its parent is a rank", getpid());

	struct gompi_call call = {.site = gompi_site(function, caller), .language = language, .args = (uintptr_t)args};
	if (function == gompi_abort_function)
		abort_job(&call, (int)args[1]);
	call.thread = gompi_self;
	if (!call.thread)
		call.thread = gompi_adopt_thread();
	if (gompi_misses_handlers)
		gompi_find_new_handlers();

	const uintptr_t exception = run(&call);
	if (exception)
		gompi_rethrow(exception);
	if (call.handler)
		((MPI_Comm_errhandler_function *)call.handler)((MPI_Comm *)&call.handler_comm, &call.handler_code);
	/* As in other MPIs, a handler may change what the failed call returns. */
	return call.handler && call.code ? call.handler_code : call.code;
}
