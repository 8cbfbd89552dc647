/* During an MPI call a thread runs on a goroutine's stack of a few kilobytes, which a
 * signal handler would overflow. So each such thread gets a signal stack, and each handler
 * gets SA_ONSTACK: before Go is loaded if it is there by then, and otherwise from the wrappers here.
 * Those are not called if the library was opened with dlopen, and then calls look for new handlers. */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "front.h"

/* Go's own would have 32 KiB, and handlers that print a backtrace need more. */
enum { SIGNAL_STACK_SIZE = 1 << 20 };

static pthread_key_t stack_key;
static int add_flag;
int gompi_misses_handlers;

static int (*next_sigaction)(int, const struct sigaction *, struct sigaction *);
static sighandler_t (*next_signal)(int, sighandler_t);
static sighandler_t (*next_sysv_signal)(int, sighandler_t);

/* The C library comes before this one if only another library needs it, and then nothing follows. */
static void *find_next(const char *name)
{
	void *next = dlsym(RTLD_NEXT, name);
	return next ? next : dlsym(RTLD_DEFAULT, name);
}

/* A constructor, since handlers may call the wrappers, and must not call dlsym. */
__attribute__((constructor)) static void find_wrapped(void)
{
	next_signal = (__typeof__(next_signal))find_next("signal");
	next_sysv_signal = (__typeof__(next_sysv_signal))find_next("__sysv_signal");
	next_sigaction = (__typeof__(next_sigaction))find_next("sigaction");
}

static void free_signal_stack(void *memory)
{
	stack_t current;
	sigaltstack(NULL, &current);
	if (current.ss_sp == memory)
		sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
	munmap(memory, SIGNAL_STACK_SIZE);
}

static void make_stack_key(void)
{
	pthread_key_create(&stack_key, free_signal_stack);
}

void gompi_give_signal_stack(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	stack_t current;
	sigaltstack(NULL, &current);
	if (!(current.ss_flags & SS_DISABLE))
		return;
	void *memory = mmap(NULL, SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
	if (memory == MAP_FAILED)
		gompi_exit("cannot make a signal stack: %s", strerror(errno));
	sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = SIGNAL_STACK_SIZE}, NULL);
	pthread_once(&once, make_stack_key);
	pthread_setspecific(stack_key, memory);
}

static struct sigaction earlier[NSIG];

static void on_fault(int number, siginfo_t *info, void *context)
{
	if (info->si_code > 0) /* it was not sent */
		gompi_leave_shortcut(&((ucontext_t *)context)->uc_sigmask);
	if (earlier[number].sa_handler != SIG_DFL) {
		if (earlier[number].sa_flags & SA_RESETHAND) /* such a handler returns, and counts on the fault's coming again */
			next_signal(number, SIG_DFL);
		earlier[number].sa_sigaction(number, info, context);
		return;
	}
	next_signal(number, SIG_DFL);
	raise(number);
}

/* Go passes a fault in C, such as in a callback, to the handler that was there before its
 * own. If there was none it prints its stacks, and waits for threads that block its signal. */
void gompi_handle_faults(void)
{
	static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE};
	for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
		sigaction(faults[i], NULL, &earlier[faults[i]]);
		if (earlier[faults[i]].sa_handler != SIG_IGN)
			sigaction(faults[i], &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
	}
}

static int lacks_flag(const struct sigaction *action)
{
	return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN && !(action->sa_flags & SA_ONSTACK);
}

static void move_to_signal_stack(int number)
{
	struct sigaction seen, replaced;
	if (next_sigaction(number, NULL, &seen) != 0 || !lacks_flag(&seen))
		return;
	seen.sa_flags |= SA_ONSTACK;
	next_sigaction(number, &seen, &replaced);
	if (replaced.sa_handler != seen.sa_handler) /* another thread has just installed it */
		next_sigaction(number, &replaced, NULL);
}

static void move_all_to_signal_stack(void)
{
	for (int number = 1; number < NSIG; number++)
		move_to_signal_stack(number);
}

/* Asking about every signal takes some microseconds, so only the first call in each interval does. */
void gompi_find_new_handlers(void)
{
	enum { INTERVAL_NS = 10000000 };
	static int64_t last_interval;
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	int64_t interval = (now.tv_sec * INT64_C(1000000000) + now.tv_nsec) / INTERVAL_NS;
	if (interval == __atomic_load_n(&last_interval, __ATOMIC_RELAXED))
		return;
	__atomic_store_n(&last_interval, interval, __ATOMIC_RELAXED);
	move_all_to_signal_stack();
}

static int adds_flag(void)
{
	return __atomic_load_n(&add_flag, __ATOMIC_SEQ_CST);
}

static int wrap_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	if (!next_sigaction) /* another library's constructor came first */
		find_wrapped();
	if (action && adds_flag()) {
		struct sigaction on_stack = *action;
		on_stack.sa_flags |= SA_ONSTACK;
		return next_sigaction(number, &on_stack, old);
	}
	int result = next_sigaction(number, action, old);
	if (action && result == 0 && adds_flag()) /* another thread has just begun to load Go */
		move_to_signal_stack(number);
	return result;
}
EXPORT extern __typeof__(sigaction) sigaction __attribute__((alias("wrap_sigaction")));

void gompi_keep_handlers_on_signal_stack(void)
{
	gompi_misses_handlers = dlsym(RTLD_DEFAULT, "sigaction") != (void *)wrap_sigaction;
	__atomic_store_n(&add_flag, 1, __ATOMIC_SEQ_CST);
	move_all_to_signal_stack();
}

/* Blocks the signal, so that it cannot come between the handler and its flag. */
static sighandler_t install(sighandler_t (**next)(int, sighandler_t), int number, sighandler_t handler)
{
	if (!next_sigaction)
		find_wrapped();
	sigset_t blocked, mask;
	sigemptyset(&blocked);
	sigaddset(&blocked, number);
	pthread_sigmask(SIG_BLOCK, &blocked, &mask);
	sighandler_t old = (*next)(number, handler);
	if (old != SIG_ERR && adds_flag())
		move_to_signal_stack(number);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	return old;
}

EXPORT sighandler_t signal(int number, sighandler_t handler)
{
	return install(&next_signal, number, handler);
}
EXPORT extern __typeof__(signal) bsd_signal __attribute__((alias("signal"), nothrow, leaf));
EXPORT extern __typeof__(signal) ssignal __attribute__((alias("signal")));

/* What signal means in a program compiled as strict ISO C. */
EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler)
{
	return install(&next_sysv_signal, number, handler);
}
EXPORT extern __typeof__(signal) sysv_signal __attribute__((alias("__sysv_signal")));

/* The C library's own would unblock the signal before the handler had its flag. */
EXPORT sighandler_t sigset(int number, sighandler_t handler)
{
	const int holds = handler == SIG_HOLD;
	struct sigaction action = {.sa_handler = handler}, old;
	sigset_t only, mask;
	sigemptyset(&only);
	if (sigaddset(&only, number) != 0 || wrap_sigaction(number, holds ? NULL : &action, &old) != 0)
		return SIG_ERR;
	pthread_sigmask(holds ? SIG_BLOCK : SIG_UNBLOCK, &only, &mask);
	return sigismember(&mask, number) ? SIG_HOLD : old.sa_handler;
}
