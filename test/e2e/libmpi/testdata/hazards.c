/* What C programs do that Go's runtime would not survive unaided. The argument chooses one. */
#define _GNU_SOURCE
#include <fenv.h>
#include <float.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static pthread_t main_thread;
static volatile sig_atomic_t signals, strays;

static void deep_handler(int number)
{
	volatile char frame[100000];
	for (size_t i = 0; i < sizeof frame; i += 64)
		frame[i] = (char)number;
	signals++;
	strays += !pthread_equal(pthread_self(), main_thread);
}

/* Stays inside MPI, and makes work for Go's collector. */
static void communicate_until(int wanted_signals, double seconds)
{
	static int data[1 << 19];
	double end = MPI_Wtime() + seconds;
	while (signals < wanted_signals || MPI_Wtime() < end) {
		data[9]++;
		int sent = data[9];
		MPI_Sendrecv_replace(data, 1 << 19, MPI_INT, 0, 0, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
		CHECK(data[9] == sent);
	}
}

static _Atomic int installs_while_loading;

/* Go's first thread calls this as it starts, which is after Go has looked at the handlers. */
int prctl(int option, ...)
{
	va_list args;
	va_start(args, option);
	long value = va_arg(args, long);
	va_end(args);
	if (option == PR_SET_NAME && installs_while_loading) {
		installs_while_loading = 0;
		signal(SIGALRM, deep_handler);
	}
	return (int)syscall(SYS_prctl, option, value, 0L, 0L, 0L);
}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
sighandler_t bsd_signal(int number, sighandler_t handler);

static void check_on_signal_stack(int number)
{
	struct sigaction action;
	sigaction(number, NULL, &action);
	CHECK(action.sa_handler == deep_handler && action.sa_flags & SA_ONSTACK);
}

static void old_installers(void)
{
	sighandler_t (*const installers[])(int, sighandler_t) = {bsd_signal, ssignal, sysv_signal, __sysv_signal, sigset};
	start();
	for (size_t i = 0; i < sizeof installers / sizeof *installers; i++) {
		signal(SIGUSR1, SIG_IGN);
		CHECK(installers[i](SIGUSR1, deep_handler) == SIG_IGN);
		check_on_signal_stack(SIGUSR1);
		CHECK(installers[i](SIGKILL, deep_handler) == SIG_ERR);
	}
	CHECK(sigset(SIGUSR1, SIG_HOLD) == deep_handler);
	raise(SIGUSR1);
	CHECK(signals == 0);
	CHECK(sigset(SIGUSR1, deep_handler) == SIG_HOLD && signals == 1);
}

static void timer_signals(const char *how)
{
	struct sigaction action = {.sa_handler = deep_handler};
	installs_while_loading = strcmp(how, "while-loading") == 0;
	if (strcmp(how, "early-handler") == 0)
		sigaction(SIGALRM, &action, NULL);
	start();
	if (strcmp(how, "sigaction") == 0)
		sigaction(SIGALRM, &action, NULL);
	if (strcmp(how, "signal") == 0)
		signal(SIGALRM, deep_handler);
	check_on_signal_stack(SIGALRM);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
	communicate_until(200, 0);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
	CHECK(strays == 0);
}

/* A signal that the program blocks must wait for it, and not go to one of Go's threads. */
static void blocked_signal(void)
{
	sigset_t set;
	int number;
	start();
	communicate_until(0, 0.1);
	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
	kill(getpid(), SIGUSR1);
	communicate_until(0, 0.1);
	sigwait(&set, &number);
	CHECK(number == SIGUSR1);
}

static void no_preemption_signal(void)
{
	start();
	signal(SIGURG, deep_handler);
	communicate_until(0, 0.5);
	CHECK(signals == 0);
}

static void traps(void)
{
	int wanted = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
	double x = DBL_MAX;
	feenableexcept(wanted);
	wanted = fegetexcept(); /* some processors have no traps */
	start();
	MPI_Allreduce(MPI_IN_PLACE, &x, 1, MPI_DOUBLE, MPI_SUM, WORLD);
	communicate_until(0, 0.1);
	CHECK(x > DBL_MAX && fegetexcept() == wanted);
}

/* As OMP_PROC_BIND does. Go's threads inherit the one CPU, and the program's binding stays. */
static void bound(void)
{
	cpu_set_t one, after;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
	start();
	communicate_until(0, 0.02);
	CHECK(sched_getaffinity(0, sizeof after, &after) == 0 && CPU_EQUAL(&one, &after));
}

static void return_once(int number)
{
	if (signals++)
		_exit(number);
}

/* A crash handler may print something and return, so that the fault then ends the process. */
static void one_shot_handler(void)
{
	int status, *volatile nowhere = NULL;
	sigaction(SIGSEGV, &(struct sigaction){.sa_handler = return_once, .sa_flags = SA_RESETHAND}, NULL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
	start();
	pid_t child = fork();
	if (child == 0)
		_exit(*nowhere);
	CHECK(waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

static void fork_before_init(void)
{
	int status, flag;
	MPI_Initialized(&flag);
	if (fork() == 0) {
		start();
		return;
	}
	wait(&status);
	exit(status != 0);
}

static void fork_after_init(void)
{
	int status;
	start();
	if (fork() == 0)
		_exit(MPI_Barrier(WORLD));
	wait(&status);
	CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 1);
}

static void *use_handles(void *unused)
{
	for (int i = 0; i < 2000; i++) {
		int bytes, is_main;
		MPI_Datatype type;
		MPI_Type_contiguous(i, MPI_CHAR, &type);
		MPI_Type_size(type, &bytes);
		MPI_Type_free(&type);
		MPI_Is_thread_main(&is_main);
		CHECK(bytes == i && !is_main);
	}
	return unused;
}

static void threads(void)
{
	pthread_t others[4];
	int provided;
	MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &size);
	CHECK(provided == MPI_THREAD_MULTIPLE);
	for (int i = 0; i < 4; i++)
		pthread_create(&others[i], NULL, use_handles, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(others[i], NULL);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	main_thread = pthread_self();
	if (strcmp(argv[1], "blocked-signal") == 0)
		blocked_signal();
	else if (strcmp(argv[1], "sigurg") == 0)
		no_preemption_signal();
	else if (strcmp(argv[1], "old-installers") == 0)
		old_installers();
	else if (strcmp(argv[1], "one-shot") == 0)
		one_shot_handler();
	else if (strcmp(argv[1], "bound") == 0)
		bound();
	else if (strcmp(argv[1], "traps") == 0)
		traps();
	else if (strcmp(argv[1], "fork-before") == 0)
		fork_before_init();
	else if (strcmp(argv[1], "fork-after") == 0)
		fork_after_init();
	else if (strcmp(argv[1], "threads") == 0)
		threads();
	else
		timer_signals(argv[1]);
	return finish();
}
